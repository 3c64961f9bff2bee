farstack_library(USES host/annotate host/views/summary)
