// A program made ready to run: calls expanded, kernels priced, and each run of kernels that nothing can
// interrupt fused into one step. Ranks that share a program share this too.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "platforms/gpu.hpp"
#include "platforms/software.hpp"
#include "sim/replay/exchanges.hpp"

namespace lockstep::sim {

struct Program {
  static constexpr int none = -1;

  struct Step {
    /// The first of the operations that it stands for.
    const workloads::Operation* operation = nullptr;
    /// Of its kernels, at the pace of the slowest healthy GPU and with a load of 1.
    Seconds duration;
    int load = none;
    /// For communication: its position among the program's ports, and what it exchanges.
    int port = none;
    int exchange = none;
    /// A range of `waits`: the signals from other streams that it needs.
    int first_wait = 0;
    int end_wait = 0;
    /// Raised at its end, if another stream waits for it. Each is raised once in a step.
    int signal = none;
    /// These repeat the operation's, which is too large to be read at every step.
    workloads::Purpose purpose{};
    bool receives = false;
    /// Of the transfers between its kernels, which no load scales. See abridging.hpp.
    Seconds transfers;
  };

  /// One of the operations that a step stands for.
  struct Piece {
    const workloads::Operation* operation = nullptr;
    const workloads::Operation* call = nullptr;
    int step = 0;
    /// On a typical GPU, which then waits for the slowest at the end of the step.
    Seconds duration;
  };

  struct Stream {
    std::vector<Step> steps;
    /// Kept only for programs that are recorded.
    std::vector<Piece> pieces;
  };

  struct KernelTime {
    std::array<Seconds, names(workloads::Purpose{}).size()> on_main_stream;
    Seconds on_all_streams;
    /// What the main stream loses by keeping the pace of the slowest GPU.
    Seconds waiting_for_slowest;
    /// The part of `on_main_stream` in which the GPU stands idle until the host has issued more.
    Seconds waiting_for_host;
  };

  /// The main stream, and then those that the program uses.
  std::vector<Stream> streams;
  std::vector<int> waits;
  int signals = 0;
  std::vector<size_t> steps_on_port;
  /// For kernels without a load, and then for each of the trace's loads.
  std::vector<KernelTime> kernel_time;
  bool in_pipeline = false;
};

struct Pricing {
  const platforms::Gpu& gpu;
  const platforms::Tuning& tuning;
  /// How many times longer the slowest GPU takes for a kernel whose time is modelled.
  double stretch = 1;
  /// How long an exchange takes through a port if nothing contends.
  std::function<Seconds(int port, int exchange)> estimate;
};

/// Throws InputError for an operation that waits for an event which no earlier one signals. It reserves as
/// much room as `similar` has needed.
Program compile(const workloads::Trace& trace, const Exchanges& exchanges, int program,
                const Pricing& pricing, bool recorded, const Program& similar);

inline Program compile(const workloads::Trace& trace, const Exchanges& exchanges, int program,
                       const Pricing& pricing, bool recorded) {
  return compile(trace, exchanges, program, pricing, recorded, {});
}

}  // namespace lockstep::sim
