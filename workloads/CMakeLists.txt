find_package(Protobuf REQUIRED)
find_package(ZLIB REQUIRED)

lockstep_layer(workloads USES common)
lockstep_embed(workloads presets/*.json)

# The classes of Chakra's messages. As system headers, they are kept out of warnings and lint.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(OUTPUT ${generated}/chakra.pb.cc ${generated}/chakra.pb.h
  COMMAND protobuf::protoc --cpp_out=${generated} chakra.proto
  DEPENDS formats/chakra/chakra.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/formats/chakra VERBATIM)
target_sources(lockstep_workloads PRIVATE ${generated}/chakra.pb.cc)
set_source_files_properties(${generated}/chakra.pb.cc PROPERTIES COMPILE_OPTIONS -w)
target_include_directories(lockstep_workloads SYSTEM PRIVATE ${generated} ${RAPIDJSON_INCLUDE_DIR})
target_link_libraries(lockstep_workloads PRIVATE protobuf::libprotobuf-lite ZLIB::ZLIB)
