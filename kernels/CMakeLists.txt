bitlane_glob(sources *.cc)
target_sources(bitlane_objects PRIVATE ${sources})
target_link_libraries(bitlane_objects PUBLIC hwy::hwy)

bitlane_glob(tuned highway/*.cc)
set_property(SOURCE ${tuned} TARGET_DIRECTORY bitlane_objects PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
