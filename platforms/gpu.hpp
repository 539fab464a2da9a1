// An accelerator, as its datasheet gives it, and the node that it usually comes in.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "common/errors.hpp"
#include "common/kernel.hpp"
#include "common/units.hpp"
#include "topology/network/scale_up.hpp"

namespace lockstep {
class Keys;
}

namespace lockstep::platforms {

/// Devices of one generation run the same kernels, so a software profile has one set of numbers for them.
enum class Generation { Volta, Turing, Ampere, Hopper, Blackwell, Vega, Cdna, Tpu, Other };
constexpr auto names(Generation) {
  return std::array{"volta", "turing", "ampere", "hopper", "blackwell", "vega", "cdna", "tpu", "other"};
}

/// Dense peak rates, in units of 10^12 operations a second. The device lacks a precision that is absent.
struct PeakRates {
  std::optional<double> fp32;
  std::optional<double> fp16;
  std::optional<double> bf16;
  std::optional<double> fp8;
  std::optional<double> int8;
  std::optional<double> int4;
  std::optional<double> fp4;
};

/// What a cluster takes for the keys that it leaves out.
struct UsualNode {
  int gpus = 0;
  topology::ScaleUp scale_up{};
  /// A GPU's total, one way.
  ByteRate scale_up_bandwidth;
  /// The GPUs that the scale-up interconnect joins, if they span nodes; 0 if it ends at the node.
  int domain_gpus = 0;
  int nics = 0;
  ByteRate nic_bandwidth;
};

struct Gpu {
  std::optional<std::string> name;
  std::optional<std::string> description;
  Generation generation = Generation::Other;
  Bytes memory;
  ByteRate memory_bandwidth;
  PeakRates tflops;
  /// The share of the peak that the best matrix multiply reaches within the power limit.
  double attainable = 0;
  /// Streaming multiprocessors, compute units or matrix units: the tiles that it works on at once.
  int cores = 0;
  double power_watts = 0;
  double idle_power_watts = 0;
  std::optional<double> price_per_gpu_hour;
  /// Between the host's memory and the GPU, one way.
  ByteRate host_link;
  /// The scale-up switch can sum (NVLS).
  bool in_switch_reduction = false;
  UsualNode node;
  /// Exponentials for each FLOP of 16-bit matrix work, relative to an H100.
  double exponential_rate = 1;
};

void describe(Keys& keys, PeakRates& rates);
void describe(Keys& keys, UsualNode& node);
void describe(Keys& keys, Gpu& gpu);

/// Adds the problems that involve several keys. `key` is the GPU's place in the input, such as "cluster.gpu".
void check(const Gpu& gpu, const std::string& key, Problems& problems);

/// False if the driver's name for a device, such as "NVIDIA A100-SXM4-80GB", is clearly that of another.
bool could_be(const Gpu& gpu, const std::string& device);

/// Operations a second, if the device can compute in `precision`.
std::optional<double> peak_flops(const Gpu& gpu, Precision precision);

/// The best 16-bit rate, of which MFU is a fraction.
double dense_peak_flops(const Gpu& gpu);

/// Adds a problem at `key`, naming the device's precisions, unless it can compute in `precision`. Weights
/// that are only stored narrower, and widened for the arithmetic, need no such check.
void check_precision(const Gpu& gpu, Precision precision, const std::string& key, Problems& problems);

}  // namespace lockstep::platforms
