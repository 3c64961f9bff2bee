farstack_dependency(iberty HEADER libiberty/demangle.h LIBRARY iberty PACKAGE libiberty-dev)

farstack_library(symbolize)
target_link_libraries(farstack_symbolize PUBLIC farstack_objects farstack_tasks PRIVATE dep::iberty)
