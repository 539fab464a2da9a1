find_library(NLOPT_LIBRARY nlopt REQUIRED)
find_path(NLOPT_INCLUDE_DIR nlopt.h REQUIRED)

lockstep_layer(analysis USES common topology workloads platforms sim)
set(package ${PROJECT_SOURCE_DIR}/python/lockstep)
lockstep_embed(analysis measured/*.csv imports/*.json ${package}/errors.py ${package}/plots/*.py ${package}/plots/*.jinja)
target_compile_definitions(lockstep_analysis PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")
target_include_directories(lockstep_analysis SYSTEM PRIVATE ${NLOPT_INCLUDE_DIR})
target_link_libraries(lockstep_analysis PRIVATE ${NLOPT_LIBRARY})
