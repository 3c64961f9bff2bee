farstack_library(USES host/views/stops)
