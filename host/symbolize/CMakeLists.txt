farstack_dependency(iberty HEADER libiberty/demangle.h LIBRARY iberty PACKAGE libiberty-dev)

# LLVM's demangler, of version 18 or later: the system's, or the one that scripts/setup unpacks.
foreach(cache "$ENV{FARSTACK_DEV_CACHE}" "$ENV{XDG_CACHE_HOME}/farstack-dev"
              "$ENV{HOME}/.cache/farstack-dev")
  file(GLOB unpacked "${cache}/c++abi-*/usr/lib/llvm-*/lib")
  list(APPEND CMAKE_LIBRARY_PATH ${unpacked})
endforeach()
foreach(version RANGE 18 30)
  list(PREPEND CMAKE_LIBRARY_PATH /usr/lib/llvm-${version}/lib)
endforeach()
farstack_dependency(cxxabi HEADER stdlib.h LIBRARY libc++abi.a PACKAGE libc++abi-19-dev)
target_link_options(dep::cxxabi INTERFACE -static-libgcc)

farstack_library(USES host/arch host/tasks LINKS dep::iberty dep::cxxabi)
