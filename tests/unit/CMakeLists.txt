farstack_dependency(cmocka HEADER cmocka.h LIBRARY cmocka PACKAGE libcmocka-dev)

# Folders whose tests need more than the library that they mirror.
set(agent/facts_also farstack_host_symbolize) # the names that the host gives to what is gathered
set(host/base_also farstack_shared_model)
set(host/output_also farstack_host_profile)
set(shared/stream_also farstack_shared_perf farstack_host_capture) # the decoder

# Each FOLDER/NAME_test.c is one program, linked with the library of the project's FOLDER. The other
# sources beside it are its helpers.
file(GLOB_RECURSE tests RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *_test.c)
foreach(source ${tests})
  get_filename_component(folder ${source} DIRECTORY)
  get_filename_component(name ${source} NAME_WE)
  string(REPLACE / _ program ${folder}_${name})
  file(GLOB helpers CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER helpers EXCLUDE REGEX "_test\\.c$")
  add_executable(${program} ${source} ${helpers})
  farstack_library_of(${folder} library)
  target_link_libraries(${program} PRIVATE ${library} ${${folder}_also} dep::cmocka)
  target_compile_definitions(${program} PRIVATE TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${folder}/${name} COMMAND ${program})
endforeach()

add_subdirectory(../fuzz fuzz)
