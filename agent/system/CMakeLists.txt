farstack_library(USES shared/perf)
