farstack_dependency(unistring HEADER uniwidth.h LIBRARY unistring PACKAGE libunistring-dev)

farstack_library(USES host/base LINKS dep::unistring dep::z m)
