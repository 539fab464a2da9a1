// The frameworks whose settings are a file of keys. Each reader fills in that framework's own defaults.
#pragma once

#include <string>
#include <vector>

#include "analysis/imports/draft.hpp"

namespace lockstep::analysis {

/// A configuration of NeMo 1 or its launcher, or Megatron-Bridge's run_config.yaml.
void read_nemo(const FrameworkSettings& written, Draft& draft);

/// As of release 0.2.2, the last that reads TOML.
void read_torchtitan(const FrameworkSettings& settings, Draft& draft);

void read_deepspeed(const FrameworkSettings& written, Draft& draft);

/// The models that torchtitan has built in, as the keys of a Model, by "name/flavor".
const Json& torchtitan_flavors();

/// How torchtitan divides layers into chunks. The embedding and the head count as so many layers each.
std::vector<int> torchtitan_layers(int layers, int chunks, int embedding = 1, int head = 1);

}  // namespace lockstep::analysis
