farstack_dependency(unwind HEADER libunwind-common.h LIBRARY unwind-generic PACKAGE libunwind-dev)

farstack_library(unwind)
# Only its headers: libunwind_library.h says why it is not linked.
target_include_directories(farstack_unwind SYSTEM PRIVATE ${unwind_INCLUDE_DIR})
target_link_libraries(farstack_unwind PUBLIC farstack_tasks farstack_objects ${CMAKE_DL_LIBS})
