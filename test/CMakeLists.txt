bitlane_glob(support support/*.cc)
add_library(bitlane_test_support OBJECT ${support})
target_link_libraries(bitlane_test_support PUBLIC bitlane_objects GTest::gmock_main)
# Test code is large and does little, so optimizing it costs more time than it saves.
# -fPIC, here and in the executables, lets them share one precompiled header.
target_compile_options(bitlane_test_support PUBLIC -O0 -fPIC)
target_precompile_headers(bitlane_test_support PRIVATE "${PROJECT_SOURCE_DIR}/cmake/precompiled.h" <gmock/gmock.h>)

add_custom_target(bitlane_tests)
foreach(folder graph engine exhaustion)
  bitlane_glob(sources ${folder}/*.cc)
  if(NOT TARGET DNNL::dnnl)
    list(FILTER sources EXCLUDE REGEX "/test/engine/onednn/")
  endif()
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE bitlane_test_support bitlane_objects)
  target_precompile_headers(${folder}_test REUSE_FROM bitlane_test_support)
  add_test(NAME ${folder}_test COMMAND ${folder}_test)
  set_tests_properties(${folder}_test PROPERTIES LABELS googletest)
  add_dependencies(bitlane_tests ${folder}_test)
endforeach()
# A parser that runs out of memory is leaked on purpose.
set_tests_properties(exhaustion_test PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)

add_subdirectory(fuzz)

# The integer kernels again, on emulated CPUs with VNNI and AMX. Each test is skipped where nothing is emulated.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  bitlane_glob(sources emulation/*.cc)
  add_library(amx_emulation MODULE ${sources})
  target_include_directories(amx_emulation PRIVATE "${PROJECT_SOURCE_DIR}")
  # scripts/lint gives every source cmake/precompiled.h, which needs Abseil's headers.
  target_link_libraries(amx_emulation PRIVATE absl::config ${CMAKE_DL_LIBS})
  add_test(NAME emulated_amx COMMAND engine_test --gtest_filter=*IntegerBackendsTest*)
  set_tests_properties(emulated_amx PROPERTIES ENVIRONMENT "LD_PRELOAD=$<TARGET_FILE:amx_emulation>;BITLANE_TEST_SEEDS=5")
  add_test(NAME refused_amx COMMAND engine_test --gtest_filter=*IntegerBackendsTest*)
  set_tests_properties(refused_amx PROPERTIES ENVIRONMENT
                       "LD_PRELOAD=$<TARGET_FILE:amx_emulation>;BITLANE_TEST_SEEDS=2;BITLANE_TEST_REFUSE_AMX=1")
  add_test(NAME emulated_avx_vnni COMMAND engine_test --gtest_filter=*IntegerBackendsTest*)
  set_tests_properties(emulated_avx_vnni PROPERTIES ENVIRONMENT
                       "LD_PRELOAD=$<TARGET_FILE:amx_emulation>;BITLANE_TEST_SEEDS=1;BITLANE_TEST_AVX_VNNI=1")
  set_tests_properties(emulated_amx refused_amx emulated_avx_vnni PROPERTIES SKIP_RETURN_CODE 77)
endif()

# The scheduler needs no model, so ThreadSanitizer's build of it is small.
set(sources api/tensor.cc dispatch/undo_log.cc executor/stream_state.cc scheduler/bulk.cc scheduler/clock.cc
            scheduler/lender.cc scheduler/meter.cc scheduler/scheduler.cc threads/fork.cc threads/pause.cc
            threads/right_of_way.cc threads/thread_pool.cc)
list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/engine/")
add_executable(scheduler_test ${sources} scheduler/lending_test.cc scheduler/stress_test.cc scheduler/timing_test.cc)
target_include_directories(scheduler_test PRIVATE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/engine/include")
target_link_libraries(scheduler_test PRIVATE absl::statusor absl::strings GTest::gtest_main hwy::hwy Threads::Threads)
target_compile_options(scheduler_test PRIVATE -O0 -g1)
set_target_properties(scheduler_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
if(NOT BITLANE_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  target_compile_options(scheduler_test PRIVATE -fsanitize=thread)
  target_link_options(scheduler_test PRIVATE -fsanitize=thread)
endif()
add_test(NAME scheduler_test COMMAND scheduler_test)
set_tests_properties(scheduler_test PROPERTIES LABELS googletest)
add_dependencies(bitlane_tests scheduler_test)

# Installs the library, then builds and runs the C++ example against that alone.
add_test(NAME install COMMAND "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}" --prefix installed)
add_test(NAME installed_example
         COMMAND "${CMAKE_CTEST_COMMAND}" --build-and-test "${PROJECT_SOURCE_DIR}/examples/cpp" example
                 --build-generator "${CMAKE_GENERATOR}" --build-makeprogram "${CMAKE_MAKE_PROGRAM}"
                 --build-options "-DCMAKE_PREFIX_PATH=${CMAKE_CURRENT_BINARY_DIR}/installed"
                                 "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}" "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}"
                 --test-command edges "${PROJECT_SOURCE_DIR}/examples/edges.json")
set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(installed_example PROPERTIES FIXTURES_REQUIRED installed
                                                  PASS_REGULAR_EXPRESSION "strongest edge is 127, at column 13"
                                                  FIXTURES_SETUP examples)
add_test(NAME installed_custom_operator COMMAND "${CMAKE_CURRENT_BINARY_DIR}/example/median"
                                                "${PROJECT_SOURCE_DIR}/examples/median.json")
set_tests_properties(installed_custom_operator PROPERTIES FIXTURES_REQUIRED examples
                                                          PASS_REGULAR_EXPRESSION "Without spikes: 2 4 5 4 5")

# The same for the C example, which needs nothing but a C compiler.
if(NOT BITLANE_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  set(lib "${CMAKE_CURRENT_BINARY_DIR}/installed/${CMAKE_INSTALL_LIBDIR}")
  add_test(NAME installed_c_example
           COMMAND sh -c "cc -std=c99 -Wall -Wextra -Werror \"$0/c/edges.c\" -Iinstalled/include -L\"$1\" -Wl,-rpath,\"$1\" \
                          -lbitlane_tflite_c -o edges_c && ./edges_c \"$0/edges.json\"" "${PROJECT_SOURCE_DIR}/examples" "${lib}")
  set_tests_properties(installed_c_example PROPERTIES FIXTURES_REQUIRED installed
                                                      PASS_REGULAR_EXPRESSION "strongest edge is 127, at column 13")
endif()
