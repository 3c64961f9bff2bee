add_executable(farstack
  load.c
  main.c
  option_groups.c
  option_values.c
  options.c
)
target_link_libraries(farstack PRIVATE
  farstack_views
)
