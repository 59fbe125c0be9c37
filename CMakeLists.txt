cmake_minimum_required(VERSION 3.24)
project(bitlane VERSION 0.1.0 LANGUAGES CXX)

option(BITLANE_FETCH_DEPENDENCIES "Download the dependencies into the build folder" OFF)
option(BITLANE_BUILD_PYTHON "Build the Python package" OFF)
option(BITLANE_UNITY_BUILD "Compile each folder as one source: quicker from scratch, slower after an edit" OFF)
option(BITLANE_BUILD_TESTS "Build the tests and benchmarks" OFF)
option(BITLANE_SANITIZE "Build with ASan and UBSan, and with Clang also the fuzzer" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/unity.cmake)
include(third_party/dependencies.cmake)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# No -march: kernels are chosen at run time. Contraction would make float results depend on the instruction set.
add_compile_options(-Wall -Wextra -ffp-contract=off $<$<CONFIG:Release>:-O2>)
add_link_options(LINKER:--as-needed)
if(BITLANE_SANITIZE)
  include(cmake/sanitize.cmake)
endif()

# Sets `variable` to the files under the current folder that match the patterns.
function(bitlane_glob variable)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# All of the library's code. Tests and benchmarks link it directly, to reach what the library does not export.
add_library(bitlane_objects OBJECT)
target_include_directories(bitlane_objects PUBLIC "${PROJECT_SOURCE_DIR}")
target_precompile_headers(bitlane_objects PRIVATE cmake/precompiled.h)
target_link_libraries(
  bitlane_objects PUBLIC absl::any_invocable absl::cleanup absl::function_ref absl::inlined_vector absl::int128
                         absl::statusor absl::strings)
# Other threads may still run requests while the process exits, so no static object may have a destructor.
target_compile_options(bitlane_objects PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wexit-time-destructors>)
add_subdirectory(graph)
add_subdirectory(kernels)
add_subdirectory(engine)

if(BITLANE_UNITY_BUILD)
  bitlane_unite_folders(bitlane_objects)
endif()

add_subdirectory(bindings/c)
if(BITLANE_BUILD_PYTHON)
  add_subdirectory(bindings)
endif()
if(BITLANE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
  if(NOT CMAKE_CROSSCOMPILING)
    add_subdirectory(bench)
  endif()
endif()
