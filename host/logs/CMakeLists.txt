farstack_library(USES host/symbolize)
