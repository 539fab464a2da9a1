# What `cmake --install` puts in place, and the Debian package that CPack makes of it.

include(CMakePackageConfigHelpers)

# Presets, measured runs and plot scripts are built into the program, so it needs none of the other files.
# The wheel and the tarball take the component `program`.
install(TARGETS lockstep COMPONENT program)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/lockstep COMPONENT program)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT program)
file(GLOB notices README.md LICENSE* NOTICE*)
install(FILES ${notices} DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT program)

# The library is every layer below the command line, for find_package(lockstep).
set(layers common topology workloads platforms sim analysis)
list(TRANSFORM layers PREPEND lockstep_ OUTPUT_VARIABLE libraries)
install(TARGETS ${libraries} EXPORT lockstep-targets)
set(include_folder ${CMAKE_INSTALL_INCLUDEDIR}/lockstep)
install(DIRECTORY ${layers} compat DESTINATION ${include_folder} FILES_MATCHING PATTERN *.hpp
        PATTERN presets EXCLUDE PATTERN measured EXCLUDE PATTERN __pycache__ EXCLUDE)
install(CODE "
  set(sources [[${PROJECT_SOURCE_DIR}]])
  set(table [[${PROJECT_SOURCE_DIR}/compat/headers.txt]])
  cmake_path(APPEND include_folder \"\${CMAKE_INSTALL_PREFIX}\" [[${include_folder}]])
  include([[${PROJECT_SOURCE_DIR}/cmake/forward.cmake]])")
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lockstep)
install(EXPORT lockstep-targets NAMESPACE lockstep:: DESTINATION ${package_folder})
# A program written against any earlier release keeps working.
write_basic_package_version_file(lockstep-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/lockstep-config.cmake ${PROJECT_BINARY_DIR}/lockstep-config-version.cmake
        DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "Lockstep" CACHE STRING "The Debian package's Maintainer field")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Replays a step's kernels and collectives over a cluster's links, and follows\nthe whole run through failures and checkpoints.")
# Shared libraries are found from the program itself; Python is for `lockstep plot`, and shfmt for `import`.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "python3, python3-matplotlib, python3-pandas, python3-jinja2, shfmt")
# What a program that links the library needs besides.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "libsimgrid-dev, libfmt-dev, nlohmann-json3-dev, libprotobuf-dev, zlib1g-dev, libpugixml-dev, libnlopt-dev, libglib2.0-dev, libyaml-cpp-dev, libtomlplusplus-dev")
include(CPack)
