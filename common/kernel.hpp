// Kernels by shape: the vocabulary in which a workload asks for work and a platform prices it.
#pragma once

#include <array>
#include <cstdint>
#include <variant>

#include "common/units.hpp"

namespace lockstep {

enum class Precision { Fp32, Fp16, Bf16, Fp8, Int8, Int4, Fp4 };
constexpr auto names(Precision) {
  return std::array{"fp32", "fp16", "bf16", "fp8", "int8", "int4", "fp4"};
}

constexpr Bytes element_size(Precision precision) {
  constexpr std::array sizes = {4.0, 2.0, 2.0, 1.0, 1.0, 0.5, 0.5};
  return {sizes[static_cast<size_t>(precision)]};
}

/// Whether only matrix products use it, while what passes between them stays in BF16.
constexpr bool is_narrow_float(Precision precision) {
  return precision == Precision::Fp8 || precision == Precision::Fp4;
}

/// How a piece of work reaches the GPU.
struct Launch {
  /// It is so many kernels, one after another.
  int kernels = 1;
  /// They are replayed from a CUDA graph, so the host does not launch them one by one.
  bool graphed = false;

  bool operator==(const Launch&) const = default;
};

/// `batch` products of an m × k and a k × n matrix, in one launch.
struct Matmul {
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;
  std::int64_t batch = 1;
  /// Of the arithmetic and the m × k operand.
  Precision precision = Precision::Bf16;
  /// Of the k × n operand in memory; narrower than `precision` for weight-only quantisation.
  Precision weights = Precision::Bf16;
  /// The product is added to an FP32 matrix in memory, as weight gradients are.
  bool accumulates = false;
  /// The products belong to different experts, so each is set up on its own.
  bool grouped = false;
  /// Each block of an operand has its own scaling factor, which the product applies as it goes.
  bool block_scaled = false;
  Launch launch;

  bool operator==(const Matmul&) const = default;
};

/// Fused attention, whose scores never reach memory.
struct Attention {
  std::int64_t batch = 1;
  std::int64_t heads = 1;
  std::int64_t kv_heads = 1;
  /// Per sequence.
  std::int64_t queries = 1;
  std::int64_t keys = 1;
  std::int64_t head_dim = 1;
  std::int64_t value_dim = 1;
  /// The queries are spread evenly over the keys' positions, and none sees a later key.
  bool causal = true;
  /// The most keys that one query sees; 0 for no limit.
  std::int64_t window = 0;
  bool backward = false;
  Precision precision = Precision::Bf16;
  /// Of the keys and values in memory.
  Precision cache = Precision::Bf16;
  /// A sequence falls into pieces of so many keys, such as documents, and no query sees beyond its own; 0 if
  /// it is all one.
  std::int64_t span = 0;
  Launch launch;

  /// The keys of the piece that a query lies in.
  std::int64_t keys_in_span() const { return span > 0 && span < keys ? span : keys; }
  /// The most that one query sees.
  std::int64_t most_keys_seen() const {
    return window > 0 && window < keys_in_span() ? window : keys_in_span();
  }
  /// The mean over the queries, which the causal mask lowers.
  double mean_keys_seen() const;

  bool operator==(const Attention&) const = default;
};

/// A kernel bound by the GPU's memory: a norm, an activation, a cast, the optimizer.
struct MemoryPass {
  /// Read plus written.
  Bytes bytes;
  /// A compiler wrote it, so it moves no byte twice.
  bool compiled = false;
  Launch launch;

  bool operator==(const MemoryPass&) const = default;
};

/// A copy between host memory and the GPU.
struct HostCopy {
  Bytes bytes;

  bool operator==(const HostCopy&) const = default;
};

/// Work of unknown shape, as other tools' traces give it. The FLOPs are 16-bit.
struct Work {
  double flops = 0;
  Bytes bytes;

  bool operator==(const Work&) const = default;
};

/// Work whose time is given, not modelled.
struct Timed {
  Seconds duration;
  /// It also takes the time that the software profile gives for the framework's own work on a step.
  bool step_overhead = false;
  /// It also takes the time that the software profile gives for the host to read a result and go on.
  bool host_sync = false;
  /// No kernel runs: a profile shows the GPU waiting for its host for this long.
  bool idle = false;

  bool operator==(const Timed&) const = default;
};

/// Loading data, checking the loss, logging or scheduling: what the host does once a step.
constexpr Timed step_overhead{.step_overhead = true};
/// The GPU stands idle while the host learns how many tokens each expert has, and launches their work.
constexpr Timed host_sync{.host_sync = true};

using Kernel = std::variant<Matmul, Attention, MemoryPass, HostCopy, Work, Timed>;

bool is_step_overhead(const Kernel& kernel);

/// FLOPs as MFU counts them: attention without the saving of the causal mask, and its backward pass as
/// twice the forward.
double model_flops(const Kernel& kernel);

}  // namespace lockstep
