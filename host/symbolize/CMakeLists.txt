farstack_dependency(iberty HEADER libiberty/demangle.h LIBRARY iberty PACKAGE libiberty-dev)

add_library(farstack_symbolize STATIC
  debug_info.c
  demangle.c
  elf_symbols.c
  export_table.c
  jit_name.c
  kernel_name.c
  line_table.c
  plt.c
  plt_decode.c
  scope_tree.c
  span_map.c
  symbolizer.c
)
target_link_libraries(farstack_symbolize PUBLIC farstack_objects farstack_tasks PRIVATE dep::iberty)
