# Run at install time: copies the libraries that `modules` need into the package's lib/, and those into the package.
# Each gets a name of its own, because a process loads only one library of a given name, and another package's
# oneDNN or Abseil may be a different build. docs/building.md says why this is not left to auditwheel.

set(package "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bitlane")
file(GET_RUNTIME_DEPENDENCIES MODULES ${modules} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+)\\.so")

file(MAKE_DIRECTORY "${package}/lib")
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  string(REGEX REPLACE "^lib(.*)" "libbitlane-\\1" private_name "${name}")
  execute_process(COMMAND "${patchelf}" --set-soname "${private_name}" --output "${package}/lib/${private_name}"
                          "${library}" COMMAND_ERROR_IS_FATAL ANY)
  list(APPEND renames --replace-needed "${name}" "${private_name}")
  list(APPEND copies "${package}/lib/${private_name}")
endforeach()

foreach(module IN LISTS modules)
  file(COPY "${module}" DESTINATION "${package}")
  cmake_path(GET module FILENAME name)
  list(APPEND copies "${package}/${name}")
endforeach()
execute_process(COMMAND "${patchelf}" ${renames} ${copies} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${patchelf}" --set-rpath "$ORIGIN:$ORIGIN/lib" ${copies}
                COMMAND_ERROR_IS_FATAL ANY)
