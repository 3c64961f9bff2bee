# Archives, because the agent is static.
farstack_dependency(uv HEADER uv.h LIBRARY libuv_a.a libuv.a PACKAGE libuv1-dev)
farstack_dependency(msgpack HEADER msgpack.h LIBRARY libmsgpackc.a libmsgpack-c.a
                    PACKAGE libmsgpack-dev)
farstack_dependency(zstd HEADER zstd.h LIBRARY libzstd.a PACKAGE libzstd-dev)
farstack_dependency(xxhash HEADER xxhash.h LIBRARY libxxhash.a PACKAGE libxxhash-dev)
foreach(part mbedtls mbedx509 mbedcrypto)
  farstack_dependency(${part} HEADER mbedtls/ssl.h LIBRARY lib${part}.a PACKAGE libmbedtls-dev)
endforeach()

add_library(farstack_shared STATIC
  address_space.c
  alloc.c
  buffer.c
  cursor.c
  elf_probe.c
  endpoint.c
  error.c
  fact.c
  file.c
  identity.c
  jit_fact.c
  kallsyms.c
  kernel_fact.c
  key.c
  link.c
  message.c
  perf_record.c
  protocol.c
  registers.c
  stream_decoder.c
  stream_encoder.c
  stream_format.c
  string_pool.c
  table.c
  tls.c
  zip.c
)
target_link_libraries(farstack_shared PUBLIC
  dep::uv dep::msgpack dep::zstd dep::xxhash dep::mbedtls dep::mbedx509 dep::mbedcrypto
  Threads::Threads ${CMAKE_DL_LIBS})
