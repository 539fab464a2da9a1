// Where models come from: a preset, a file of keys, or a Hugging Face config.
#pragma once

#include <string>

#include "common/input/presets.hpp"
#include "workloads/model/model.hpp"

namespace lockstep::workloads {

/// For expand_preset: the built-in models, and the translation of Hugging Face configs.
PresetKind model_presets();

/// The resolved model that a preset's name or a path stands for. Throws InputError.
Model load_model(const std::string& name_or_path);

}  // namespace lockstep::workloads
