// Lockstep's public API: a scenario in, a result out, traces, and errors. docs/library.md lists its names.
// Every other header is internal.
#pragma once

#include <nlohmann/json.hpp>

#include "analysis/run.hpp"
#include "analysis/scenario/scenario.hpp"
#include "analysis/scenario/source.hpp"
#include "analysis/step/trace_export.hpp"
#include "analysis/version.hpp"
#include "common/errors.hpp"
#include "common/input/json.hpp"
#include "common/units.hpp"
#include "workloads/formats/native/native.hpp"
#include "workloads/formats/trace_folder.hpp"
#include "workloads/trace/trace.hpp"
