add_library(farstack_profile STATIC
  columns.c
  filter.c
  profile.c
  stored.c
)
target_link_libraries(farstack_profile PUBLIC farstack_shared)
