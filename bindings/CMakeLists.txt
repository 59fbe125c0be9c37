find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -c "import pybind11; print(pybind11.get_cmake_dir(), end='')"
                OUTPUT_VARIABLE pybind11_ROOT COMMAND_ERROR_IS_FATAL ANY)
find_package(pybind11 3 CONFIG REQUIRED)

# The build folder holds an importable package, with links to the sources: PYTHONPATH=build/python.
set(stage "${PROJECT_BINARY_DIR}/python/bitlane")
file(MAKE_DIRECTORY "${stage}")
file(GLOB python_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/bitlane" bitlane/*)
foreach(name IN LISTS python_sources)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/bitlane/${name}" "${stage}/${name}" SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
pybind11_add_module(bitlane_python NO_EXTRAS ${sources})
target_compile_definitions(bitlane_python PRIVATE BITLANE_VERSION="${PROJECT_VERSION}")
target_include_directories(bitlane_python PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(bitlane_python PRIVATE bitlane::bitlane absl::strings)
set_target_properties(bitlane_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${stage}"
                                                UNITY_BUILD ${BITLANE_UNITY_BUILD})
set_target_properties(bitlane_tflite_c PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${stage}")

if(SKBUILD)
  find_program(PATCHELF patchelf REQUIRED NO_CACHE)
  install(CODE "set(modules [[$<TARGET_FILE:bitlane_python>]] [[$<TARGET_FILE:bitlane_tflite_c>]])
                set(patchelf [[${PATCHELF}]])
                include([[${PROJECT_SOURCE_DIR}/cmake/bundle.cmake]])" COMPONENT python EXCLUDE_FROM_ALL)

  # The licence texts of what NOTICE lists. XNNPACK and its helpers come from Debian's packages.
  set(fetched "${PROJECT_BINARY_DIR}/deps/share/licenses")
  file(GLOB licenses "${fetched}/lib*/*" "${fetched}/flatbuffers/*" "${fetched}/onednn/*"
       "${pybind11_ROOT}/../../../../pybind11-*.dist-info/licenses/LICENSE" /usr/share/common-licenses/GPL-3)
  if(XNNPACK_FOUND)
    file(GLOB debian /usr/share/doc/libxnnpack0*/copyright /usr/share/doc/libcpuinfo0/copyright
         /usr/share/doc/libpthreadpool0/copyright)
    list(APPEND licenses ${debian})
  endif()
  foreach(license IN LISTS licenses)
    string(REPLACE ".dist-info/licenses" "" owner "${license}")
    string(REGEX REPLACE ".*/([^/]+)/[^/]+$" "\\1" owner "${owner}")
    install(FILES "${license}" DESTINATION "bitlane/licenses/${owner}" COMPONENT python EXCLUDE_FROM_ALL)
  endforeach()
endif()
