farstack_dependency(elf HEADER gelf.h LIBRARY elf PACKAGE libelf-dev)
farstack_dependency(dw HEADER elfutils/libdw.h LIBRARY dw PACKAGE libdw-dev)
farstack_dependency(lzma HEADER lzma.h LIBRARY lzma PACKAGE liblzma-dev)
farstack_dependency(deflate HEADER libdeflate.h LIBRARY deflate PACKAGE libdeflate-dev)

farstack_library(USES host/base shared/binary LINKS dep::dw dep::elf dep::lzma dep::deflate dep::zstd)
