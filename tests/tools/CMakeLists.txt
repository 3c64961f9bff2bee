add_executable(name-addresses name_addresses.c)
target_link_libraries(name-addresses PRIVATE farstack_symbolize)
