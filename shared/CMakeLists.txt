# Archives, because the agent is static.
farstack_dependency(uv HEADER uv.h LIBRARY libuv_a.a libuv.a PACKAGE libuv1-dev)
farstack_dependency(msgpack HEADER msgpack.h LIBRARY libmsgpackc.a libmsgpack-c.a
                    PACKAGE libmsgpack-dev)
farstack_dependency(zstd HEADER zstd.h LIBRARY libzstd.a PACKAGE libzstd-dev)
farstack_dependency(xxhash HEADER xxhash.h LIBRARY libxxhash.a PACKAGE libxxhash-dev)
foreach(part mbedtls mbedx509 mbedcrypto)
  farstack_dependency(${part} HEADER mbedtls/ssl.h LIBRARY lib${part}.a PACKAGE libmbedtls-dev)
endforeach()

farstack_add_folders()
