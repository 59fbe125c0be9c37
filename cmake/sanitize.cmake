# Builds everything with AddressSanitizer, UndefinedBehaviorSanitizer and the standard library's own checks.

set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -g1)
add_link_options(${sanitizers})
# Abseil's tables change their layout in a debug or sanitizer build, and the library that is linked is neither.
add_compile_definitions(NDEBUG NDEBUG_SANITIZER _GLIBCXX_ASSERTIONS)

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  set(BITLANE_BUILD_FUZZER ON)
  # The mutator knows the formats, so libFuzzer needs only edges. Tracing comparisons would slow the kernels tenfold.
  add_compile_options(-fsanitize-coverage=inline-8bit-counters,pc-table)
endif()
