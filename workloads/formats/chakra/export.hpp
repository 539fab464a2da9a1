// Writes a trace as Chakra execution traces, in the conventions that ASTRA-sim reads.
#pragma once

#include <functional>
#include <string>

#include "common/kernel.hpp"
#include "common/progress.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::workloads::chakra {

/// Rank r's file is <file_prefix>.<r>.et.
constexpr const char* file_prefix = "trace";
constexpr const char* group_file_name = "comm_groups.json";

/// Chakra gives kernels durations, which a trace does not know.
using KernelTime = std::function<Seconds(const Kernel&)>;

/// Creates `folder`, or replaces an earlier export in it, and returns the files' size. If writing fails, it
/// leaves no part of either export. Chakra shares nothing between ranks or layers, so a large job would take
/// tens of gigabytes: that is refused at once, with an InputError that says what would fit.
Bytes write_folder(const Trace& trace, const KernelTime& kernel_time, const std::string& folder,
                   const Progress& progress = {});

}  // namespace lockstep::workloads::chakra
