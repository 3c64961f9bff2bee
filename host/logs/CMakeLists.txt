farstack_library(USES host/symbolize host/arch)
