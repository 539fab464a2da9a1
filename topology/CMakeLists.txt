find_package(Boost REQUIRED CONFIG)

lockstep_layer(topology USES common)
target_link_libraries(lockstep_topology PRIVATE $<BUILD_INTERFACE:Boost::headers>)
