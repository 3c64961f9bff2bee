farstack_library(USES host/capture host/profile host/symbolize host/unwind)
