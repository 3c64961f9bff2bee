farstack_dependency(json HEADER json-c/json.h LIBRARY json-c PACKAGE libjson-c-dev)

add_library(farstack_views STATIC
  json.c
  text.c
)
target_link_libraries(farstack_views PUBLIC farstack_profile dep::json)
