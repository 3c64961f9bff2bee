add_library(farstack_facts STATIC
  bpf_list.c
  btf.c
  gdb_descriptor.c
  gdb_list.c
  growing_file.c
  jit_process.c
  jit_watch.c
  jitdump.c
  kernel_watch.c
  module_list.c
  perf_map.c
)
target_link_libraries(farstack_facts PUBLIC farstack_shared)
