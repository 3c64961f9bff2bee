add_library(farstack_tasks STATIC
  code_timeline.c
  jit.c
  kernel.c
  kernel_cache.c
  kernel_place.c
  kernel_symbols.c
  tasks.c
)
target_link_libraries(farstack_tasks PUBLIC farstack_objects)
