farstack_library(USES host/objects shared/perf)
