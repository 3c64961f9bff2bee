farstack_library(USES host/analysis)
