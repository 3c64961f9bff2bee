farstack_dependency(json HEADER json-c/json.h LIBRARY json-c PACKAGE libjson-c-dev)
farstack_dependency(unistring HEADER uniwidth.h LIBRARY unistring PACKAGE libunistring-dev)

farstack_library(USES host/base LINKS dep::json dep::unistring dep::z m)
