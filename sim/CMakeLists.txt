find_package(Boost REQUIRED CONFIG)
find_library(SIMGRID_LIBRARY simgrid REQUIRED)
find_path(SIMGRID_INCLUDE_DIR simgrid/version.h REQUIRED)

lockstep_layer(sim USES common topology workloads platforms)
lockstep_embed(sim presets/*.json)
target_include_directories(lockstep_sim SYSTEM PRIVATE ${SIMGRID_INCLUDE_DIR})
target_link_libraries(lockstep_sim PRIVATE $<BUILD_INTERFACE:Boost::headers> ${SIMGRID_LIBRARY})
