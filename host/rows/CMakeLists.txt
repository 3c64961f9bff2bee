farstack_library(USES host/base shared/wire)
