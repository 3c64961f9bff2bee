add_library(farstack_pipeline STATIC
  bundle.c
  follower.c
  frames.c
  joiner.c
  keep_best.c
  pipeline.c
  recorder.c
  recording_facts.c
  resolve.c
)
target_link_libraries(farstack_pipeline PUBLIC
  farstack_device farstack_capture farstack_unwind farstack_symbolize farstack_profile)
