farstack_library(USES host/device host/resolve)
