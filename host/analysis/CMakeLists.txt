farstack_library(USES host/profile)
