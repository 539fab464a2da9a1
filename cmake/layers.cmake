# One library per folder. A layer's include path holds only itself, and it sees another layer's
# headers only by linking it, so including from a layer that is not in USES fails to compile.

# Compiles the sources of each folder as one unit, since parsing the same library headers for every small
# file would take most of the build. Names in unnamed namespaces must therefore differ within a folder.
function(lockstep_unite target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${LOCKSTEP_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

function(lockstep_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.hpp)
  list(FILTER sources EXCLUDE REGEX "/main[.]cpp$")
  add_library(lockstep_${name} STATIC ${sources})
  lockstep_unite(lockstep_${name})
  add_library(lockstep::${name} ALIAS lockstep_${name})
  set_target_properties(lockstep_${name} PROPERTIES EXPORT_NAME ${name} LINKER_LANGUAGE CXX)

  set(headers ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${headers}/${name} SYMBOLIC)
  target_include_directories(lockstep_${name} PUBLIC
    $<BUILD_INTERFACE:${headers}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/lockstep>)
  target_compile_features(lockstep_${name} PUBLIC cxx_std_20)

  list(TRANSFORM layer_USES PREPEND lockstep_)
  target_link_libraries(lockstep_${name} PUBLIC ${layer_USES})
endfunction()

# Builds the files that match the given patterns into a layer, as lockstep::<layer>::resources().
function(lockstep_embed name)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  set(output ${CMAKE_CURRENT_BINARY_DIR}/resources.cpp)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -Dlayer=${name} "-Dfiles=${files}" -Doutput=${output}
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Embedding the resources of ${name}" VERBATIM)
  target_sources(lockstep_${name} PRIVATE ${output})
endfunction()
