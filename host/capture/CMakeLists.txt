farstack_library(USES host/base shared/stream shared/wire)
