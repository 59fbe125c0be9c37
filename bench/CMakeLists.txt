file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(bitlane_bench ${sources})
target_link_libraries(bitlane_bench PRIVATE bitlane_objects benchmark::benchmark)

add_executable(bitlane_load serving/load.cc)
target_link_libraries(bitlane_load PRIVATE bitlane::bitlane absl::flags absl::flags_parse absl::str_format)
