farstack_library(USES host/output host/symbolize)
