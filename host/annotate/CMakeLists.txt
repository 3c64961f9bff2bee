farstack_dependency(capstone HEADER capstone/capstone.h LIBRARY capstone PACKAGE libcapstone-dev)

farstack_library(annotate)
# Only its headers: disassembler.h says why it is not linked.
target_include_directories(farstack_annotate SYSTEM PRIVATE ${capstone_INCLUDE_DIR})
target_link_libraries(farstack_annotate PUBLIC farstack_views farstack_symbolize ${CMAKE_DL_LIBS})
