farstack_dependency(capstone HEADER capstone/capstone.h LIBRARY capstone PACKAGE libcapstone-dev)

farstack_library(USES host/objects)
# Only its headers: host/views/annotate/disassembler.h says why it is not linked.
target_include_directories(farstack_host_arch SYSTEM PUBLIC ${capstone_INCLUDE_DIR})
