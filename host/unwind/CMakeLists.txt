add_library(farstack_unwind STATIC
  arch.c
  arch_arm64.c
  arch_x86_64.c
  cfi.c
  entry_points.c
  expression.c
  sites.c
  step.c
  walk.c
)
target_link_libraries(farstack_unwind PUBLIC farstack_tasks farstack_objects)
