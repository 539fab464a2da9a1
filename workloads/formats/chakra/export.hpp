// Writes a trace as Chakra execution traces, in the conventions that ASTRA-sim reads.
#pragma once

#include <functional>
#include <string>

#include "common/kernel.hpp"
#include "workloads/trace.hpp"

namespace lockstep::workloads::chakra {

/// Rank r's file is <file_prefix>.<r>.et.
constexpr const char* file_prefix = "trace";
constexpr const char* group_file_name = "comm_groups.json";

/// Chakra gives kernels durations, which a trace does not know.
using KernelTime = std::function<Seconds(const Kernel&)>;

struct Exported {
  double nodes = 0;
  Bytes size;
};

/// Throws an InputError that says what would fit, if the trace has too many nodes. Chakra shares nothing
/// between ranks or layers, so a large job's trace would take tens of gigabytes.
void check_export_size(const Trace& trace);

/// Replaces an earlier export in `folder`, which must exist. If it fails, it leaves no part of either.
Exported write_folder(const Trace& trace, const KernelTime& kernel_time, const std::string& folder,
                      const std::function<void(double)>& progress = {});

}  // namespace lockstep::workloads::chakra
