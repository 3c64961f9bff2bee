farstack_dependency(cmocka HEADER cmocka.h LIBRARY cmocka PACKAGE libcmocka-dev)

# Each FOLDER/NAME_test.c is one program, linked with the library farstack_FOLDER. The other
# sources of that folder are its helpers.
file(GLOB tests CONFIGURE_DEPENDS */*_test.c)
foreach(source ${tests})
  get_filename_component(directory ${source} DIRECTORY)
  get_filename_component(folder ${directory} NAME)
  get_filename_component(name ${source} NAME_WE)
  file(GLOB helpers CONFIGURE_DEPENDS ${directory}/*.c)
  list(FILTER helpers EXCLUDE REGEX "_test\\.c$")
  add_executable(${folder}_${name} ${source} ${helpers})
  target_link_libraries(${folder}_${name} PRIVATE farstack_${folder} dep::cmocka)
  if(folder STREQUAL "facts") # What the agent gathers is judged by the names that the host gives.
    target_link_libraries(${folder}_${name} PRIVATE farstack_symbolize)
  endif()
  target_compile_definitions(${folder}_${name} PRIVATE TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
  set_target_properties(${folder}_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${folder}/${name} COMMAND ${folder}_${name})
endforeach()

add_subdirectory(../fuzz fuzz)
