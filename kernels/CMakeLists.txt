bitlane_glob(reference reference/*.cc)
bitlane_glob(amx amx/*.cc)
bitlane_glob(highway highway/*.cc)
if(BITLANE_UNITY_BUILD)
  bitlane_unite_highway_folders(highway)
endif()
target_sources(bitlane_objects PRIVATE ${reference} ${amx} ${highway})
target_link_libraries(bitlane_objects PUBLIC hwy::hwy)

set_property(SOURCE ${highway} TARGET_DIRECTORY bitlane_objects PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# The sanitizer build checks the tuned kernels' preconditions. The rest must keep NDEBUG, as the linked Abseil has it.
if(BITLANE_SANITIZE)
  set_source_files_properties(${amx} ${highway} TARGET_DIRECTORY bitlane_objects
                              PROPERTIES COMPILE_OPTIONS -UNDEBUG SKIP_PRECOMPILE_HEADERS ON)
endif()
