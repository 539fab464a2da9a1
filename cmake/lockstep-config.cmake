# find_package(lockstep) reads this. Link lockstep::analysis to simulate scenarios; it brings in the
# layers below it, each of which is a target too.

include(CMakeFindDependencyMacro)
find_dependency(fmt)
find_dependency(nlohmann_json)
find_dependency(Protobuf)
find_dependency(ZLIB)

include(${CMAKE_CURRENT_LIST_DIR}/lockstep-targets.cmake)
