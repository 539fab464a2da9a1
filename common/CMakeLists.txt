find_package(Boost REQUIRED CONFIG)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
pkg_check_modules(FORMATS REQUIRED yaml-cpp tomlplusplus)

lockstep_layer(common)
target_include_directories(lockstep_common SYSTEM PRIVATE
  ${GLIB_INCLUDE_DIRS} ${RAPIDJSON_INCLUDE_DIR} ${UTFCPP_INCLUDE_DIR} ${FORMATS_INCLUDE_DIRS})
target_compile_options(lockstep_common PRIVATE ${FORMATS_CFLAGS_OTHER})
target_link_libraries(lockstep_common PUBLIC fmt::fmt nlohmann_json::nlohmann_json
                                      PRIVATE $<BUILD_INTERFACE:Boost::headers> ${GLIB_LINK_LIBRARIES}
                                              ${FORMATS_LINK_LIBRARIES})
# Compiled apart, so that an edit to its neighbours does not wait for Boost.Math.
set_source_files_properties(special_functions.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
