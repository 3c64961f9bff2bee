farstack_library(USES agent/perf agent/replay)
