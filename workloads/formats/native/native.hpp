// Lockstep's own trace format: the structure of workloads/trace/trace.hpp as JSON that people can read and
// write, with names in place of indices. docs/traces.md defines it.
#pragma once

#include <string>
#include <string_view>

#include "common/progress.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::workloads {

constexpr int native_format_version = 2;
/// The one file of a trace's folder.
constexpr const char* native_file_name = "trace.json";

/// One operation a line. It parses back to an equal trace, provided that no two blocks, communicators,
/// streams, events or loads have the same name; those that do are numbered.
std::string native_text(const Trace& trace);

/// Returns a trace that has passed `check`, or throws an InputError that names `source` and the places.
Trace parse_native(std::string_view text, const std::string& source, const Progress& progress = {});

}  // namespace lockstep::workloads
