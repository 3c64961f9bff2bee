farstack_library(USES host/rows)
