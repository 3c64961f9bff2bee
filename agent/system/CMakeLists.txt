farstack_library(USES shared/binary shared/perf)
