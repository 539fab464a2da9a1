// The scenario's keys as a JSON Schema for editors, and as a reference for people.
#pragma once

#include <string>

#include "common/input/json.hpp"

namespace lockstep::analysis {

Json scenario_schema();

/// Markdown, with a table for each section.
std::string key_reference();

}  // namespace lockstep::analysis
