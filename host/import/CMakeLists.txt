farstack_dependency(z HEADER zlib.h LIBRARY z PACKAGE zlib1g-dev)

farstack_library(import)
target_link_libraries(farstack_import PUBLIC farstack_capture farstack_tasks PRIVATE dep::z)
