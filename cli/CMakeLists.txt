find_package(CLI11 REQUIRED)
find_package(Threads REQUIRED)

lockstep_layer(cli USES common topology workloads platforms sim analysis)
target_link_libraries(lockstep_cli PRIVATE CLI11::CLI11 Threads::Threads)
# Parsing arguments and printing take no measurable time; optimising them fully only slows the build. They
# cannot go without: the linker keeps their copies of the templates that other layers use too.
target_compile_options(lockstep_cli PRIVATE -O1)

add_executable(lockstep main.cpp)
target_link_libraries(lockstep PRIVATE lockstep_cli)
set_target_properties(lockstep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
