add_subdirectory(facts)

add_library(farstack_agent STATIC
  chunker.c
  event_plan.c
  event_spec.c
  fact_thread.c
  file_finder.c
  file_sender.c
  launch.c
  machine.c
  mapped_files.c
  output_relay.c
  packer.c
  perf_events.c
  perf_open.c
  proc.c
  recording.c
  replay.c
  ring.c
  ring_set.c
  sampler.c
  sensors.c
  server.c
  session.c
  target.c
  tracker.c
)
target_link_libraries(farstack_agent PUBLIC farstack_facts farstack_shared)

add_executable(farstack-agent main.c)
target_link_libraries(farstack-agent PRIVATE farstack_agent)
if(NOT FARSTACK_SANITIZE)
  # Segments are aligned to 64 KiB so that one binary loads under any page size.
  target_link_options(farstack-agent PRIVATE -static -Wl,-z,max-page-size=65536)
endif()
