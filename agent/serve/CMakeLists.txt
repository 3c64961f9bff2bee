farstack_library(USES agent/launch agent/sample shared/link shared/signals)

add_executable(farstack-agent main.c)
target_link_libraries(farstack-agent PRIVATE farstack_agent_serve)
if(NOT FARSTACK_SANITIZE)
  # Segments are aligned to 64 KiB so that one binary loads under any page size.
  target_link_options(farstack-agent PRIVATE -static -Wl,-z,max-page-size=65536)
endif()
