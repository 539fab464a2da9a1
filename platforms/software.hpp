// A software profile: how close a framework comes to the hardware's limits, in a few named numbers.
// Each may differ by GPU generation, and by nothing else. `lockstep calibrate` fits them.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/errors.hpp"
#include "common/input/keys.hpp"
#include "common/units.hpp"
#include "platforms/gpu.hpp"

namespace lockstep::platforms {

/// A profile's numbers for one GPU; `describe` says what each means. The initial values cost nothing.
struct Tuning {
  /// Matrix work at peak, everything else free, links at line rate.
  bool ideal = false;

  double matmul_efficiency = 1;
  double fp8_efficiency = 1;
  double attention_efficiency = 1;
  double elementwise_efficiency = 1;
  double streaming_efficiency = 1;
  Seconds kernel_overhead;
  Seconds launch_interval;

  /// Seconds of compute lost per second of communication running beside it.
  double overlap_slowdown = 0;
  /// Share of nccl-tests' bandwidth that communication reaches inside a job, in a domain and between domains.
  double scale_up_efficiency = 1;
  double network_efficiency = 1;
  /// What the framework adds to each collective.
  Seconds collective_overhead;
  /// Once a step.
  Seconds step_overhead;
  /// Standard deviation of healthy GPUs' speeds; a synchronous job runs at the pace of its slowest.
  double speed_spread = 0;

  // How this site's nccl-tests results differ from the usual ones. They hold outside jobs too.
  /// Factor on the bandwidth that collectives and sends reach over the scale-up interconnect.
  double scale_up_factor = 1;
  /// The same through the NICs.
  double network_factor = 1;
  /// Factor on their latency.
  double latency_factor = 1;

  double fp4_efficiency = 1;
  double block_scaling_efficiency = 1;
  /// For each expert of a grouped product.
  Seconds expert_overhead;
  Seconds host_sync;
  Seconds host_time;
  Seconds request_overhead;
  Seconds sequence_overhead;
  double load_slowdown = 0;
};

/// A value for some generations, indexed by Generation. The one for Generation::Other serves the rest.
template <class T, const Range& range>
struct ByGeneration {
  std::array<std::optional<T>, names(Generation{}).size() - 1> named;
  T other{};
};

template <class T, const Range& range>
void describe(Keys& keys, ByGeneration<T, range>& values) {
  for (size_t index = 0; index < values.named.size(); ++index) {
    keys.optional(names(Generation{})[index], values.named[index], "The value for GPUs of this generation",
                  range);
  }
  keys.require("other", values.other, "The value for every generation that is not listed", range);
}

/// One value for all generations, or values by generation; if absent, a typical value.
template <class T, const Range& range>
using Setting = std::optional<std::variant<T, ByGeneration<T, range>>>;

inline constexpr Range efficiency_range = between(0.01, 2);
inline constexpr Range factor_range = between(0.01, 100);
inline constexpr Range loss_range = between(0, 1);
inline constexpr Range overhead_range = between(0, 3600);

/// Whose way of keeping weights, gradients and optimizer state a profile follows.
enum class Framework { Megatron, Pytorch, Deepspeed };
constexpr auto names(Framework) {
  return std::array{"megatron", "pytorch", "deepspeed"};
}

/// Whose scheduler, and whose way of dividing memory, inference follows.
enum class Engine { TensorRtLlm, Vllm };
constexpr auto names(Engine) {
  return std::array{"tensorrt-llm", "vllm"};
}

constexpr int profile_version = 1;

struct Software {
  using Efficiency = Setting<double, efficiency_range>;
  using Factor = Setting<double, factor_range>;
  using Loss = Setting<double, loss_range>;
  using Overhead = Setting<Seconds, overhead_range>;

  std::optional<int> version;
  std::optional<std::string> name;
  std::optional<std::string> description;
  bool ideal = false;

  Efficiency matmul_efficiency;
  Efficiency fp8_efficiency;
  Efficiency attention_efficiency;
  Efficiency elementwise_efficiency;
  Efficiency streaming_efficiency;
  Overhead kernel_overhead;
  Overhead launch_interval;
  Loss overlap_slowdown;
  Efficiency scale_up_efficiency;
  Efficiency network_efficiency;
  Overhead collective_overhead;
  Overhead step_overhead;
  Loss speed_spread;

  Efficiency scale_up_factor;
  Efficiency network_factor;
  Factor latency_factor;

  Efficiency fp4_efficiency;
  Efficiency block_scaling_efficiency;
  Overhead expert_overhead;
  Overhead host_sync;
  Overhead host_time;
  Framework framework = Framework::Megatron;
  bool expandable_segments = false;
  Bytes loss_buffers;
  Engine engine = Engine::TensorRtLlm;
  Overhead request_overhead;
  Overhead sequence_overhead;
  Loss load_slowdown;
};

void describe(Keys& keys, Software& software);

/// Refuses numbers that an ideal profile would ignore.
void check(const Software& software, Problems& problems);

Tuning tuning_for(const Software& software, const Gpu& gpu);

}  // namespace lockstep::platforms
