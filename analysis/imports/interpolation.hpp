// OmegaConf's references between the values of a YAML file, such as ${multiply:4, ${.hidden_size}}.
#pragma once

#include "analysis/imports/settings.hpp"

namespace lockstep::analysis {

/// A value that refers to something outside the file becomes one that is not known.
FrameworkSettings interpolated(const FrameworkSettings& settings);

}  // namespace lockstep::analysis
