farstack_library(USES agent/facts)
