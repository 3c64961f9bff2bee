farstack_library(USES host/capture host/output shared/perf)
