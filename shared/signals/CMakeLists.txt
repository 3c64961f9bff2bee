farstack_library(USES shared/base LINKS dep::uv)
