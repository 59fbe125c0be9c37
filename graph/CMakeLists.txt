bitlane_glob(sources *.cc)
target_sources(bitlane_objects PRIVATE ${sources})
target_link_libraries(bitlane_objects PUBLIC flatbuffers::flatbuffers)

# graph/tflite/schema.fbs gives "graph/tflite/schema_generated.h", with flatc's accessors, and
# "graph/tflite/schema_text.h", with the schema itself as kTfliteSchemaText for parsing JSON.
set(generated "${PROJECT_BINARY_DIR}/generated")
file(GLOB_RECURSE schemas CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.fbs)
foreach(schema IN LISTS schemas)
  string(REGEX REPLACE "\\.fbs$" "" stem "${schema}")
  cmake_path(GET schema PARENT_PATH folder)
  add_custom_command(
    OUTPUT "${generated}/graph/${stem}_generated.h"
    COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:flatbuffers::flatc> --cpp --scoped-enums
            -o "${generated}/graph/${folder}" "${schema}"
    DEPENDS "${schema}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    VERBATIM)
  # The files of a schema/ folder are parts that are joined at run time, so they have no accessors.
  if(NOT folder MATCHES "/schema$")
    list(APPEND accessors "${generated}/graph/${stem}_generated.h")
  endif()

  set(constant k)
  string(REGEX MATCHALL "[a-z0-9]+" words "${stem}_text")
  foreach(word IN LISTS words)
    string(REGEX MATCH "(.)(.*)" word "${word}")
    string(TOUPPER "${CMAKE_MATCH_1}" initial)
    string(APPEND constant "${initial}${CMAKE_MATCH_2}")
  endforeach()
  file(READ "${schema}" text)
  configure_file("${PROJECT_SOURCE_DIR}/cmake/schema_text.h.in" "${generated}/graph/${stem}_text.h" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${schema}")
endforeach()

add_custom_target(bitlane_schemas DEPENDS ${accessors})
add_dependencies(bitlane_objects bitlane_schemas)
target_include_directories(bitlane_objects SYSTEM PUBLIC "${generated}")
