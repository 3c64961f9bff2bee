# The header alone: the library is loaded when a server is first asked.
find_path(debuginfod_INCLUDE_DIR elfutils/debuginfod.h)
if(NOT debuginfod_INCLUDE_DIR)
  message(FATAL_ERROR "debuginfod is missing: install libdebuginfod-dev, or run scripts/setup")
endif()

farstack_library(USES host/elf shared/wire LINKS ${CMAKE_DL_LIBS})
target_include_directories(farstack_host_search SYSTEM PRIVATE ${debuginfod_INCLUDE_DIR})
