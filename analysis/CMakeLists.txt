lockstep_layer(analysis USES common topology workloads platforms sim)
lockstep_embed(analysis measured/*.csv plots/*.py)
target_compile_definitions(lockstep_analysis PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")
