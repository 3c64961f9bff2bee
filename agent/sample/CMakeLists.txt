farstack_library(USES agent/tasks shared/stream)
