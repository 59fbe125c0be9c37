add_library(bitlane_exercise OBJECT exercise.cc)
target_link_libraries(bitlane_exercise PUBLIC bitlane_objects)

add_executable(bitlane_digest digest.cc)
target_link_libraries(bitlane_digest PRIVATE bitlane_exercise bitlane_objects)

if(BITLANE_BUILD_FUZZER)
  add_executable(bitlane_fuzz fuzzer.cc mutator.cc tflite_format.cc tosa_format.cc tree.cc)
  target_link_libraries(bitlane_fuzz PRIVATE bitlane_exercise bitlane_objects)
  target_link_options(bitlane_fuzz PRIVATE -fsanitize=fuzzer)
  # Only the library's own edges should count as progress.
  foreach(target bitlane_exercise bitlane_fuzz)
    target_compile_options(${target} PRIVATE -fno-sanitize-coverage=inline-8bit-counters,pc-table)
  endforeach()
endif()
