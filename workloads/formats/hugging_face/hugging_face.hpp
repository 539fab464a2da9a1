// Reads a model's dimensions from the config.json that Hugging Face's transformers library saves.
#pragma once

#include <string>

#include "common/input/json.hpp"

namespace lockstep::workloads {

/// Whether `json` is such a config, rather than the keys of a Model.
bool is_hugging_face_config(const Json& json);

/// The keys of a Model. Throws an InputError that names `source` if the architecture is not understood,
/// or if a dimension is missing or malformed.
Json model_from_hugging_face(const Json& config, const std::string& source);

}  // namespace lockstep::workloads
