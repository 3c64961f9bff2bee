farstack_library(cli)
target_link_libraries(farstack_cli PUBLIC farstack_pipeline farstack_views farstack_annotate)

add_executable(farstack main.c)
target_link_libraries(farstack PRIVATE farstack_cli)
