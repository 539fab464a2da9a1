lockstep_layer(common)
target_link_libraries(lockstep_common PUBLIC fmt::fmt nlohmann_json::nlohmann_json)
