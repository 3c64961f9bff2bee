farstack_library(USES host/views/report LINKS dep::uv)
