# Debian's archives are linked whole object by whole object, and their tables refer to code that the
# agent never runs. Defining those symbols keeps that code out. Should a library's next version need
# one of the objects after all, it is linked as before, and the agent only grows. A call of any
# symbol below aborts, so code that comes to need one has to take it off the list.

# zstd's strategies above level 3.
set(unused ZSTD_dedicatedDictSearch_lazy_loadDictionary ZSTD_insertAndFindFirstIndex ZSTD_row_update
           ZSTD_updateTree ZSTD_compressBlock_btultra2)
foreach(strategy greedy lazy lazy2)
  foreach(form "" _dictMatchState _extDict _dedicatedDictSearch)
    list(APPEND unused ZSTD_compressBlock_${strategy}${form} ZSTD_compressBlock_${strategy}${form}_row)
  endforeach()
endforeach()
foreach(strategy btlazy2 btopt btultra)
  foreach(form "" _dictMatchState _extDict)
    list(APPEND unused ZSTD_compressBlock_${strategy}${form})
  endforeach()
endforeach()

# uv_os_get_passwd() and its kin, which would bring in all of NSS and the resolver.
list(APPEND unused getpwuid_r getgrgid_r)

# glibc's messages on wide streams, and the time zones behind a certificate's dates.
list(APPEND unused __vfwprintf_internal gmtime_r)

# Adds all that these members of an archive define. A member is named without its ".c.o" or ".o".
function(leave_out archive)
  execute_process(COMMAND ${CMAKE_NM} --print-file-name --extern-only --defined-only ${archive}
                  OUTPUT_VARIABLE listing ERROR_QUIET)
  list(JOIN ARGN "|" members)
  string(REGEX MATCHALL ":(${members})(\\.c)?\\.o:[^\n]*" lines "${listing}")
  list(TRANSFORM lines REPLACE ".* " "")
  set(unused ${unused} ${lines} PARENT_SCOPE)
endfunction()

leave_out(${zstd_LIBRARY} zstd_compress_superblock)
leave_out(${uv_LIBRARY} fs fs-poll udp linux-inotify)

# The one cipher suite has no certificates and no signatures, and a peer can choose no other.
# mbedTLS 3 sets up its algorithms differently, and is linked whole.
file(STRINGS ${mbedtls_INCLUDE_DIR}/mbedtls/version.h is_2_28 REGEX "VERSION_STRING +\"2\\.28\\.")
if(is_2_28)
  leave_out(${mbedx509_LIBRARY} x509 x509_crt certs)
  leave_out(${mbedcrypto_LIBRARY} aes aesni arc4 blowfish camellia ccm des gcm md2 md4 ripemd160
            rsa rsa_internal ecdsa pk_wrap pkparse pem oid asn1parse asn1write)
endif()

list(TRANSFORM unused REPLACE ".+" "--defsym=\\0=abort\n")
list(JOIN unused "" options)
file(CONFIGURE OUTPUT unused.options CONTENT "${options}")
target_link_options(farstack-agent PRIVATE -Wl,@${CMAKE_CURRENT_BINARY_DIR}/unused.options)
set_property(TARGET farstack-agent APPEND PROPERTY LINK_DEPENDS
             ${CMAKE_CURRENT_BINARY_DIR}/unused.options)
