farstack_dependency(unwind HEADER libunwind-common.h LIBRARY unwind-generic PACKAGE libunwind-dev)

farstack_library(USES host/arch host/tasks)
# Only its headers: libunwind_library.h says why it is not linked.
target_include_directories(farstack_host_unwind SYSTEM PRIVATE ${unwind_INCLUDE_DIR})
