bitlane_glob(sources *.cc)
add_executable(bitlane_bench ${sources})
target_link_libraries(bitlane_bench PRIVATE bitlane_objects benchmark::benchmark)
