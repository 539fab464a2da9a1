lockstep_layer(workloads USES common)
lockstep_embed(workloads presets/*.json)
