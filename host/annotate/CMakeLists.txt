farstack_library(USES host/analysis host/symbolize)
