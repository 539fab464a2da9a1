cmake_minimum_required(VERSION 3.25)
project(lockstep VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Discrete-event simulator of large-model training on GPU clusters")

option(LOCKSTEP_TESTS "Build the tests" ON)
option(LOCKSTEP_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # False alarms inside std::string: GCC bug 105329.
endif()
if(LOCKSTEP_WERROR)
  add_compile_options(-Werror)
endif()

include(GNUInstallDirs)
include(cmake/layers.cmake)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_subdirectory(common)
add_subdirectory(topology)
add_subdirectory(workloads)
add_subdirectory(platforms)
add_subdirectory(sim)
add_subdirectory(analysis)
add_subdirectory(cli)

if(LOCKSTEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
