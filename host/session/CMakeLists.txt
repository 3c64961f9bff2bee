farstack_library(USES host/device host/resolve shared/signals)
