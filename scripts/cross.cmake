# A CMake toolchain for a tree from foreign.py:
#   -DCROSS_TRIPLET=aarch64-linux-gnu -DCMAKE_SYSROOT=TREE
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CROSS_TRIPLET)
set(CMAKE_SYSTEM_NAME Linux)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${CROSS_TRIPLET})
set(CMAKE_C_COMPILER ${CROSS_TRIPLET}-gcc)
set(CMAKE_LIBRARY_ARCHITECTURE ${CROSS_TRIPLET})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)

# A distribution's cross compiler looks at its own C library before the sysroot's, and Ubuntu's
# defaults to a 64-bit time_t, which Debian 12's 32-bit archives were not built with.
set(usr "${CMAKE_SYSROOT}/usr")
set(CMAKE_C_FLAGS_INIT
    "-U_TIME_BITS -isystem \"${usr}/include/${CROSS_TRIPLET}\" -isystem \"${usr}/include\"")
set(libraries "${usr}/lib/${CROSS_TRIPLET}")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-B \"${libraries}\" -L \"${libraries}\" \
\"-Wl,-rpath-link,${libraries}:${CMAKE_SYSROOT}/lib/${CROSS_TRIPLET}\"")
