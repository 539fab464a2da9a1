find_package(Boost REQUIRED CONFIG)
find_library(PUGIXML_LIBRARY pugixml REQUIRED)
find_path(PUGIXML_INCLUDE_DIR pugixml.hpp REQUIRED)

lockstep_layer(topology USES common)
target_include_directories(lockstep_topology SYSTEM PRIVATE ${PUGIXML_INCLUDE_DIR})
target_link_libraries(lockstep_topology PRIVATE $<BUILD_INTERFACE:Boost::headers> ${PUGIXML_LIBRARY})
