add_executable(name-addresses name_addresses.c)
target_link_libraries(name-addresses PRIVATE farstack_symbolize)
add_executable(compare-stacks compare_stacks.c)
target_link_libraries(compare-stacks PRIVATE farstack_pipeline farstack_views)
add_executable(sieve-capture sieve_capture.c reencoder.c)
target_link_libraries(sieve-capture PRIVATE farstack_capture farstack_tasks)

add_executable(compare-rules compare_rules.c)
target_link_libraries(compare-rules PRIVATE farstack_unwind)
add_executable(compare-rows compare_rows.c)
target_link_libraries(compare-rows PRIVATE farstack_unwind)

add_executable(replay-devices replay_devices.c)
target_link_libraries(replay-devices PRIVATE farstack_capture)

add_executable(fake-spe fake_spe.c)
target_link_libraries(fake-spe PRIVATE farstack_agent farstack_capture)

add_executable(repeat-capture repeat_capture.c reencoder.c)
target_link_libraries(repeat-capture PRIVATE farstack_capture farstack_tasks)
add_executable(time-steps time_steps.c)
target_link_libraries(time-steps PRIVATE farstack_capture farstack_unwind)
add_executable(discard-samples discard_samples.c)
target_link_libraries(discard-samples PRIVATE farstack_agent)

add_executable(make-profile make_profile.c)
target_link_libraries(make-profile PRIVATE farstack_pipeline dep::json)
add_executable(large-profile large_profile.c)
target_link_libraries(large-profile PRIVATE farstack_pipeline)
