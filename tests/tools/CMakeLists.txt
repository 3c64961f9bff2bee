add_executable(name-addresses name_addresses.c)
target_link_libraries(name-addresses PRIVATE farstack_symbolize)
add_executable(compare-stacks compare_stacks.c)
target_link_libraries(compare-stacks PRIVATE farstack_pipeline farstack_views)
