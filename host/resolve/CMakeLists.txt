farstack_library(USES host/core host/import host/pipeline)
