farstack_library(USES agent/system shared/binary)
