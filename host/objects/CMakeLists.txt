farstack_library(USES host/java)
