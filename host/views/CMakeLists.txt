farstack_dependency(json HEADER json-c/json.h LIBRARY json-c PACKAGE libjson-c-dev)

farstack_dependency(unistring HEADER uniwidth.h LIBRARY unistring PACKAGE libunistring-dev)

farstack_library(views)
target_link_libraries(farstack_views PUBLIC farstack_profile dep::json dep::unistring m)
include(viewer/embed.cmake)
