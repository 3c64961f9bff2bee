farstack_dependency(json HEADER json-c/json.h LIBRARY json-c PACKAGE libjson-c-dev)

add_library(farstack_views STATIC
  call_tree.c
  dump.c
  event_totals.c
  export.c
  folded.c
  grid.c
  info_json.c
  json.c
  output_file.c
  perf_script.c
  report.c
  report_json.c
  report_keys.c
  report_text.c
  sites.c
  summary.c
  tally.c
  text.c
  trust.c
)
target_link_libraries(farstack_views PUBLIC farstack_profile dep::json m)
