farstack_library(USES shared/model LINKS dep::msgpack dep::zstd dep::xxhash)
