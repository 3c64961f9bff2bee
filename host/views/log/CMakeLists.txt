farstack_library(USES host/annotate host/logs host/views/frames)
