add_executable(farstack
  export.c
  info.c
  load.c
  main.c
  option_groups.c
  option_values.c
  options.c
  report.c
  symbols.c
)
target_link_libraries(farstack PRIVATE
  farstack_objects
  farstack_views
)
