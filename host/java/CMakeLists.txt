farstack_library(USES host/search)
