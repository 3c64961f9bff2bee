# Debian's archives are linked whole object by whole object, and their tables refer to code that the
# agent never runs. Defining those symbols keeps that code out. Should a library's next version need
# one of the objects after all, it is linked as before, and the agent only grows.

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

foreach(symbol ${unused})
  target_link_options(farstack-agent PRIVATE -Wl,--defsym=${symbol}=abort)
endforeach()
