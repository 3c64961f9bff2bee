farstack_dependency(json HEADER json-c/json.h LIBRARY json-c PACKAGE libjson-c-dev)
farstack_dependency(unistring HEADER uniwidth.h LIBRARY unistring PACKAGE libunistring-dev)

farstack_library(views)
target_link_libraries(farstack_views PUBLIC farstack_profile dep::json dep::unistring m
                                     PRIVATE dep::z)
include(viewer/embed.cmake)

# pprof's code is made while configuring, so that the linters find it without a build.
farstack_dependency(protobuf HEADER protobuf-c/protobuf-c.h LIBRARY protobuf-c
                    PACKAGE libprotobuf-c-dev)
find_program(PROTOC protoc-c)
execute_process(COMMAND ${PROTOC} --c_out=${CMAKE_CURRENT_BINARY_DIR} pprof.proto
                WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} RESULT_VARIABLE protoc_failed)
if(protoc_failed)
  message(FATAL_ERROR "protoc-c failed or is missing: install protobuf-c-compiler, or run scripts/setup")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pprof.proto)
target_sources(farstack_views PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/pprof.pb-c.c)
target_include_directories(farstack_views SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(farstack_views PRIVATE dep::protobuf)
