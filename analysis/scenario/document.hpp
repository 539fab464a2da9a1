// The JSON document that a user gives as a scenario or a sweep: a file, or standard input for the path "-".
#pragma once

#include <string>

#include "analysis/scenario/source.hpp"
#include "common/input/json.hpp"

namespace lockstep::analysis {

/// What messages call the document. Standard input counts as a file of this name in the working folder.
std::string document_name(const std::string& path);

Json read_document(const std::string& path);

/// The document itself, or the scenario inside it if it is a saved result.
ScenarioSource scenario_in(const Json& document, const std::string& name);

}  // namespace lockstep::analysis
