farstack_dependency(capstone HEADER capstone/capstone.h LIBRARY capstone PACKAGE libcapstone-dev)

farstack_library(USES host/analysis host/symbolize)
# Only its headers: disassembler.h says why it is not linked.
target_include_directories(farstack_host_annotate SYSTEM PRIVATE ${capstone_INCLUDE_DIR})
