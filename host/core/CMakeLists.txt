farstack_library(USES host/capture shared/binary LINKS dep::lzma dep::zstd ${CMAKE_DL_LIBS})
