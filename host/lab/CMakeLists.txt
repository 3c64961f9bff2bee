farstack_library(USES host/session)
