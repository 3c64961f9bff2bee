farstack_library(USES host/import host/pipeline)
