farstack_dependency(protobuf HEADER protobuf-c/protobuf-c.h LIBRARY protobuf-c
                    PACKAGE libprotobuf-c-dev)

farstack_library(USES host/export/html LINKS dep::protobuf dep::mbedcrypto)
include(html/viewer/embed.cmake)

# pprof's code is made while configuring, so that the linters find it without a build.
find_program(PROTOC protoc-c)
execute_process(COMMAND ${PROTOC} --c_out=${CMAKE_CURRENT_BINARY_DIR} pprof.proto
                WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} RESULT_VARIABLE protoc_failed)
if(protoc_failed)
  message(FATAL_ERROR "protoc-c failed or is missing: install protobuf-c-compiler, or run scripts/setup")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pprof.proto)
target_sources(farstack_host_export PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/pprof.pb-c.c)
target_include_directories(farstack_host_export SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
