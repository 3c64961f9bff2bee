farstack_library(USES host/export)
