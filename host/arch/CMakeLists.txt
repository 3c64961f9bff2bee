farstack_library(USES host/objects)
