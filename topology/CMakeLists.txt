find_package(Boost REQUIRED CONFIG)
find_library(PUGIXML_LIBRARY pugixml REQUIRED)
find_path(PUGIXML_INCLUDE_DIR pugixml.hpp REQUIRED)

lockstep_layer(topology USES common)
target_include_directories(lockstep_topology SYSTEM PRIVATE ${GLIB_INCLUDE_DIRS} ${PUGIXML_INCLUDE_DIR})
target_link_libraries(lockstep_topology PRIVATE $<BUILD_INTERFACE:Boost::headers> ${GLIB_LINK_LIBRARIES} ${PUGIXML_LIBRARY})
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # False alarms about Boost's edge iterators, once they are inlined.
  set_source_files_properties(graph/max_flow.cpp PROPERTIES COMPILE_OPTIONS -Wno-maybe-uninitialized)
endif()
