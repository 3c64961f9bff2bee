farstack_dependency(iberty HEADER libiberty/demangle.h LIBRARY iberty PACKAGE libiberty-dev)

farstack_library(USES host/tasks LINKS dep::iberty)
