farstack_library(USES host/analysis host/output)
