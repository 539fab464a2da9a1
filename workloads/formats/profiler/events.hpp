// The syntax of a profiler's trace: Chrome's format, streamed event by event.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/progress.hpp"

namespace lockstep::workloads::profiler {

/// The members that any reader here needs. Times are in microseconds.
struct Event {
  std::string phase;
  std::string category;
  std::string name;
  std::optional<double> start_us;
  double duration_us = 0;
  double thread = 0;

  // These are among its arguments.
  double device = 0;
  std::optional<double> stream;
  std::optional<double> correlation;
  std::string collective;
  std::string element_type;
  std::optional<double> elements_in;
  std::optional<double> elements_out;
  std::string group;
  std::string group_ranks;
  std::optional<double> group_size;
  /// Of a send, and of a receive.
  std::optional<double> destination;
  std::optional<double> source;
};

/// What a file says beside its events.
struct Heading {
  bool has_events = false;
  std::optional<double> rank;
  std::optional<double> world_size;
  double base_time_ns = 0;
  std::string gpu;
  /// By the group's name.
  std::map<std::string, std::vector<int>> groups;
};

/// Calls `visit` with each event. An InputError, also one from `visit`, gets the file and the line.
Heading read_events(const std::string& path, const std::function<void(const Event&)>& visit,
                    const Progress& progress);

/// The file's first bytes, unpacked. Empty if it cannot be read.
std::string head_of(const std::string& path);

}  // namespace lockstep::workloads::profiler
