add_library(farstack_device STATIC
  conversation.c
  fetcher.c
  local_transport.c
  tcp_transport.c
  transport.c
)
target_link_libraries(farstack_device PUBLIC farstack_capture)
