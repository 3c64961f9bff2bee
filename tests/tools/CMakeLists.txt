add_executable(compare-stacks compare_stacks.c)
target_link_libraries(compare-stacks PRIVATE farstack_host_resolve farstack_host_export)
add_executable(sieve-capture sieve_capture.c reencoder.c)
target_link_libraries(sieve-capture PRIVATE farstack_host_capture farstack_host_tasks)

add_executable(compare-rules compare_rules.c)
target_link_libraries(compare-rules PRIVATE farstack_host_unwind)
add_executable(compare-rows compare_rows.c)
target_link_libraries(compare-rows PRIVATE farstack_host_unwind)

add_executable(replay-devices replay_devices.c)
target_link_libraries(replay-devices PRIVATE farstack_host_capture farstack_shared_link)

add_executable(fake-spe fake_spe.c)
target_link_libraries(fake-spe PRIVATE farstack_agent_sample farstack_host_capture)

add_executable(repeat-capture repeat_capture.c reencoder.c)
target_link_libraries(repeat-capture PRIVATE farstack_host_capture farstack_host_tasks)
add_executable(time-steps time_steps.c)
target_link_libraries(time-steps PRIVATE farstack_host_capture farstack_host_unwind)
add_executable(discard-samples discard_samples.c)
target_link_libraries(discard-samples PRIVATE farstack_agent_sample)

farstack_dependency(json HEADER json-c/json.h LIBRARY json-c PACKAGE libjson-c-dev)
add_executable(make-profile make_profile.c)
target_link_libraries(make-profile PRIVATE farstack_host_resolve dep::json)
add_executable(large-profile large_profile.c)
target_link_libraries(large-profile PRIVATE farstack_host_resolve)
