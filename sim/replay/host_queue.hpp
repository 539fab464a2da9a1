// The work that a rank's host has queued on its GPU. The host takes a fixed time to issue each operation, and
// runs ahead while kernels are long. The GPU stands idle only once it has caught up: in layers of many short
// kernels, and after the host has waited for a result.
#pragma once

#include <algorithm>
#include <utility>

#include "workloads/trace/trace.hpp"

namespace lockstep::sim {

class HostQueue {
 public:
  explicit HostQueue(Seconds time_to_issue) : time_to_issue_(time_to_issue) {}

  /// `duration` is for how long the operation occupies the main stream.
  void issue(const workloads::Operation& operation, Seconds duration) {
    const Seconds issuing = launches_of(operation) * time_to_issue_;
    idle_ += std::max(Seconds{}, issuing - queued_);
    queued_ = std::max(Seconds{}, queued_ - issuing) + duration;
    const auto* compute = std::get_if<workloads::Compute>(&operation.action);
    if (const auto* timed = compute != nullptr ? std::get_if<Timed>(&compute->kernel) : nullptr) {
      queued_ = timed->host_sync ? Seconds{} : queued_;
    }
  }

  /// For how long the GPU has stood idle since the last call.
  Seconds take_idle_time() { return std::exchange(idle_, {}); }

 private:
  /// A transfer is part of a CUDA graph if the kernel before it is. Other tools' traces give kernels no
  /// shape, and their times have the host in them.
  int launches_of(const workloads::Operation& operation) {
    const auto* compute = std::get_if<workloads::Compute>(&operation.action);
    if (compute == nullptr) {
      return is_eager_ && !std::holds_alternative<workloads::Mark>(operation.action) ? 1 : 0;
    }
    const auto launches = [&](const auto& kernel) {
      if constexpr (requires { kernel.launch; }) {
        is_eager_ = !kernel.launch.graphed;
        return is_eager_ ? kernel.launch.kernels : 0;
      }
      return 0;
    };
    return std::visit(launches, compute->kernel);
  }

  Seconds time_to_issue_;
  Seconds queued_;
  Seconds idle_;
  bool is_eager_ = false;
};

}  // namespace lockstep::sim
