# One test program per layer, from the folder of the same name.

find_package(Catch2 REQUIRED)
# The tests' own code does no heavy work; optimising it only slows the build.
add_compile_options(-O0)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC Catch2::Catch2 lockstep_common)
set_source_files_properties(support/files.cpp PROPERTIES COMPILE_DEFINITIONS
  "LOCKSTEP_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";LOCKSTEP_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")

foreach(layer common topology workloads platforms sim analysis cli)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  add_executable(test_${layer} ${sources})
  lockstep_unite(test_${layer})
  target_link_libraries(test_${layer} PRIVATE test_support lockstep_${layer})
  add_test(NAME ${layer} COMMAND test_${layer})
endforeach()
foreach(layer topology workloads platforms sim analysis cli)
  add_test(NAME ${layer}_samples COMMAND test_${layer} [samples])
  set_tests_properties(${layer}_samples PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
add_dependencies(test_cli lockstep)
# It loads exported platforms into SimGrid itself, as another tool would.
target_include_directories(test_topology SYSTEM PRIVATE ${SIMGRID_INCLUDE_DIR})
target_link_libraries(test_topology PRIVATE ${SIMGRID_LIBRARY})

add_executable(stock_comms stock_simgrid/comms.cpp)
target_include_directories(stock_comms SYSTEM PRIVATE ${SIMGRID_INCLUDE_DIR})
target_link_libraries(stock_comms PRIVATE ${SIMGRID_LIBRARY})
add_dependencies(test_sim stock_comms)

# The tests build these against an installed Lockstep. They are listed here so that clang-tidy can read them.
file(GLOB outside CONFIGURE_DEPENDS ../compat/*.hpp ../examples/library/*.cpp compat/*/program/*.cpp)
set_source_files_properties(${outside} PROPERTIES LANGUAGE CXX)
add_library(linted_only OBJECT EXCLUDE_FROM_ALL ${outside})
target_link_libraries(linted_only PRIVATE lockstep_analysis)

add_library(fuzz_target OBJECT fuzz/parsers.cpp)
target_link_libraries(fuzz_target PUBLIC lockstep_analysis)
if(LOCKSTEP_FUZZ)
  add_executable(fuzz_parsers)
  target_link_libraries(fuzz_parsers PRIVATE fuzz_target -fsanitize=fuzzer)
elseif(NOT LOCKSTEP_SANITIZE)
  add_test(NAME install COMMAND ${PROJECT_SOURCE_DIR}/tools/check_install.sh --build ${PROJECT_BINARY_DIR})
endif()

# The system's Python comes first, since it is the one that has Debian's packages.
find_program(LOCKSTEP_PYTHON python3 HINTS /usr/bin)
add_test(NAME plots COMMAND ${LOCKSTEP_PYTHON} -B -m unittest discover -s ${CMAKE_CURRENT_SOURCE_DIR}/plots)
foreach(promise headers saved_files)
  add_test(NAME old_${promise} COMMAND ${LOCKSTEP_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/compat/test_${promise}.py)
endforeach()
add_test(NAME tools COMMAND ${LOCKSTEP_PYTHON} -B -m unittest discover -s ${CMAKE_CURRENT_SOURCE_DIR}/tools)
add_test(NAME python COMMAND ${LOCKSTEP_PYTHON} -B -m unittest discover -s ${CMAKE_CURRENT_SOURCE_DIR}/python)
set_tests_properties(plots python old_saved_files PROPERTIES
  ENVIRONMENT "LOCKSTEP=$<TARGET_FILE:lockstep>;PYTHONPATH=${PROJECT_SOURCE_DIR}/python")
set_tests_properties(old_headers PROPERTIES PROCESSORS 2 DISABLED ${LOCKSTEP_SANITIZE}
  ENVIRONMENT "LOCKSTEP_BUILD=${PROJECT_BINARY_DIR};CXX=${CMAKE_CXX_COMPILER}")

add_library(constant_fit OBJECT ${PROJECT_SOURCE_DIR}/tools/fits/constant_fit.cpp)
target_include_directories(constant_fit PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(constant_fit PUBLIC lockstep_analysis)
foreach(constants collectives dispatch kernels)
  add_executable(fit_${constants} ${PROJECT_SOURCE_DIR}/tools/fits/${constants}.cpp)
  target_link_libraries(fit_${constants} PRIVATE constant_fit)
  set_target_properties(fit_${constants} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
add_test(NAME collective_constants COMMAND fit_collectives)
add_test(NAME dispatch_constants COMMAND fit_dispatch)
