farstack_library(USES host/analysis host/views/frames)
