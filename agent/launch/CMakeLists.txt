farstack_library(USES agent/replay LINKS dep::uv)
