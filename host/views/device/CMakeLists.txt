farstack_library(USES host/output shared/wire)
