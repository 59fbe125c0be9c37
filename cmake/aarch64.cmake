# A toolchain file that builds for aarch64 with Clang, and runs the tests under qemu-user. The environment variable
# BITLANE_AARCH64 names the folder that third_party/fetch_aarch64.py filled.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER_TARGET aarch64-linux-gnu)

set(prefix "$ENV{BITLANE_AARCH64}")
set(debian "${prefix}/usr/lib/aarch64-linux-gnu")
set(CMAKE_FIND_ROOT_PATH "${prefix}")
set(CMAKE_PREFIX_PATH "${prefix}" "${prefix}/usr")
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
# Abseil needs the newer libstdc++ that lies beside it, and gets it only at run time.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-fuse-ld=lld -Wl,--allow-shlib-undefined")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "${CMAKE_EXE_LINKER_FLAGS_INIT}")
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu -E "LD_LIBRARY_PATH=${prefix}/lib:${debian}")

# Their own package files state versions that the build would refuse.
if(NOT TARGET hwy::hwy)
  add_library(hwy::hwy INTERFACE IMPORTED)
  target_include_directories(hwy::hwy INTERFACE "${prefix}/include")
  target_link_libraries(hwy::hwy INTERFACE "${prefix}/lib/libhwy.so")
  add_library(flatbuffers::flatbuffers INTERFACE IMPORTED)
  target_include_directories(flatbuffers::flatbuffers INTERFACE "${prefix}/usr/include")
  target_link_libraries(flatbuffers::flatbuffers INTERFACE "${debian}/libflatbuffers.a")
  add_executable(flatbuffers::flatc IMPORTED)
  set_target_properties(flatbuffers::flatc PROPERTIES IMPORTED_LOCATION "${prefix}/usr/bin/flatc")
endif()
