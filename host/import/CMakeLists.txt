farstack_library(USES host/capture host/tasks LINKS dep::z)
