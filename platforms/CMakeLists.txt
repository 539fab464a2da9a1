lockstep_layer(platforms USES common topology)
lockstep_embed(platforms presets/*.json)
