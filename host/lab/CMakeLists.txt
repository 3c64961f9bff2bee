farstack_library(USES host/analysis host/session)
