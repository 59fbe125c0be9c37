# A toolchain file that builds for aarch64 with Debian's cross GCC or with Clang, and runs the tests under qemu-user. The
# environment variable BITLANE_AARCH64 names the folder of libraries that scripts/portability fills.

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
# A cross linker does not follow the libraries' own search paths.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,-rpath-link,${prefix}/lib:${debian}")
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu -E "LD_LIBRARY_PATH=${debian}")
