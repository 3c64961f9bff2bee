farstack_dependency(elf HEADER gelf.h LIBRARY elf PACKAGE libelf-dev)
farstack_dependency(dw HEADER elfutils/libdw.h LIBRARY dw PACKAGE libdw-dev)
farstack_dependency(lzma HEADER lzma.h LIBRARY lzma PACKAGE liblzma-dev)
farstack_dependency(deflate HEADER libdeflate.h LIBRARY deflate PACKAGE libdeflate-dev)

# The header alone: the library is loaded when a server is first asked.
find_path(debuginfod_INCLUDE_DIR elfutils/debuginfod.h)
if(NOT debuginfod_INCLUDE_DIR)
  message(FATAL_ERROR "debuginfod is missing: install libdebuginfod-dev, or run scripts/setup")
endif()

farstack_library(
  USES host/base shared/binary shared/wire
  LINKS dep::dw dep::elf dep::lzma dep::deflate ${CMAKE_DL_LIBS})
target_include_directories(farstack_host_objects SYSTEM PRIVATE ${debuginfod_INCLUDE_DIR})
