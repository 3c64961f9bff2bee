add_library(farstack_capture STATIC
  capture_reader.c
  capture_source.c
  capture_writer.c
)
target_link_libraries(farstack_capture PUBLIC farstack_shared)
