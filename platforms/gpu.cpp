#include "platforms/gpu.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "common/input/keys.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"

namespace lockstep::platforms {
namespace {

constexpr double tera = 1e12;
constexpr Range plausible_tflops = between(1e-3, 1e9);
constexpr Range plausible_watts = between(0, 1e6);
constexpr Range plausible_rate = at_least(1e3);

}  // namespace

void describe(Keys& keys, PeakRates& rates) {
  keys.optional("fp32", rates.fp32,
                "The peak FP32 rate in TFLOP/s. Leave it out if the GPU does not support FP32",
                plausible_tflops);
  keys.optional("fp16", rates.fp16,
                "The peak FP16 rate in TFLOP/s. Leave it out if the GPU does not support FP16",
                plausible_tflops);
  keys.optional("bf16", rates.bf16,
                "The peak BF16 rate in TFLOP/s. Leave it out if the GPU does not support BF16",
                plausible_tflops);
  keys.optional("fp8", rates.fp8,
                "The peak FP8 rate in TFLOP/s. Leave it out if the GPU does not support FP8",
                plausible_tflops);
  keys.optional("fp4", rates.fp4,
                "The peak FP4 rate in TFLOP/s. Leave it out if the GPU does not support FP4",
                plausible_tflops);
  keys.optional("int8", rates.int8,
                "The peak INT8 rate in TOP/s. Leave it out if the GPU does not support INT8",
                plausible_tflops);
  keys.optional("int4", rates.int4,
                "The peak INT4 rate in TOP/s. Leave it out if the GPU does not support INT4",
                plausible_tflops);
}

void describe(Keys& keys, UsualNode& node) {
  keys.add("gpus", node.gpus, 8, "The number of GPUs in the node", between(1, 4096));
  keys.add("scale_up", node.scale_up, topology::ScaleUp::Pcie,
           "The kind of interconnect between the node's GPUs. NVLink with NVSwitch is `switch`");
  keys.add("scale_up_bandwidth", node.scale_up_bandwidth, 31 * gigabyte_per_second,
           "The total bandwidth of one GPU on that interconnect, in one direction. NVIDIA's datasheets add "
           "both directions, so halve their figure",
           plausible_rate);
  keys.add("domain_gpus", node.domain_gpus, 0,
           "The number of GPUs that the interconnect joins if it spans several nodes, such as 72 in an NVL72 "
           "rack. Use 0 if it stays within a node",
           between(0, limits::gpus));
  keys.add("nics", node.nics, 1, "The number of NICs that connect the node to the fabric", between(1, 4096));
  keys.add("nic_bandwidth", node.nic_bandwidth, 100 * gigabit_per_second,
           "The bandwidth of each NIC, in one direction", plausible_rate);
}

void describe(Keys& keys, Gpu& gpu) {
  keys.optional("name", gpu.name, "The name by which results and messages refer to the GPU");
  keys.optional("description", gpu.description, "A one-line description of the GPU");
  keys.add("generation", gpu.generation, Generation::Other,
           "The GPU's architecture. A software profile can give different numbers for each one. For a new "
           "device, choose the most similar");
  keys.require("memory", gpu.memory, "The size of the GPU's memory", at_least(1));
  keys.require("memory_bandwidth", gpu.memory_bandwidth, "The peak bandwidth of the GPU's memory",
               plausible_rate);
  keys.require("tflops", gpu.tflops,
               "The peak rate of dense matrix multiplies in each number format. If a datasheet gives the "
               "rate with sparsity, as NVIDIA's do, halve it");
  keys.add(
      "attainable", gpu.attainable, 0.75,
      "The fraction of the peak rate that the fastest matrix multiply reaches within the GPU's power limit",
      between(0.01, 1));
  keys.add("cores", gpu.cores, 128,
           "The number of streaming multiprocessors, compute units or matrix units. A kernel that cannot "
           "keep all of them busy runs less efficiently",
           between(1, 1e6));
  keys.add("exponential_rate", gpu.exponential_rate, 1,
           "How fast the GPU computes the exponentials of attention's softmax for its rate of 16-bit matrix "
           "multiplies, compared with an H100. A B200 has 0.5, since only its matrix units doubled",
           between(0.01, 100));
  keys.add("power_watts", gpu.power_watts, 700, "The power that the GPU draws while it computes, in watts",
           plausible_watts);
  keys.add("idle_power_watts", gpu.idle_power_watts, 50,
           "The power that the GPU draws while it is idle, in watts", plausible_watts);
  keys.optional("price_per_gpu_hour", gpu.price_per_gpu_hour,
                "The price of one GPU for an hour, in US dollars. `cluster.price_per_gpu_hour` overrides it. "
                "If neither is set, results have no costs",
                between(0, 1e6));
  keys.add("host_link", gpu.host_link, 31 * gigabyte_per_second,
           "The bandwidth between the GPU and its host's memory, usually over PCIe, in one direction",
           plausible_rate);
  keys.add("in_switch_reduction", gpu.in_switch_reduction, false,
           "The switch between the GPUs can do the sums of an all-reduce itself (NVLink SHARP, or NVLS; "
           "NCCL's `NCCL_NVLS_ENABLE`)");
  keys.section(
      "node", gpu.node,
      "The kind of node that this GPU usually comes in. It supplies the defaults for the cluster's own keys");
}

void check(const Gpu& gpu, const std::string& key, Problems& problems) {
  if (!gpu.tflops.fp16 && !gpu.tflops.bf16) {
    problems.add(key + ".tflops", "has no 16-bit rate, which MFU is a fraction of; give fp16 or bf16");
  }
  if (gpu.idle_power_watts > gpu.power_watts) {
    problems.add(key + ".idle_power_watts",
                 fmt::format("{} is above power_watts, {}; lower it", gpu.idle_power_watts, gpu.power_watts));
  }
}

bool could_be(const Gpu& gpu, const std::string& device) {
  // The presets' names begin with the word that the driver uses.
  return !gpu.name || device.empty() ||
         lower_case(device).find(lower_case(split(*gpu.name, '-').front())) != std::string::npos;
}

std::optional<double> peak_flops(const Gpu& gpu, Precision precision) {
  const PeakRates& rates = gpu.tflops;
  const std::array in_order = {rates.fp32, rates.fp16, rates.bf16, rates.fp8,
                               rates.int8, rates.int4, rates.fp4};
  const std::optional<double> tflops = in_order[static_cast<size_t>(precision)];
  if (!tflops) {
    return std::nullopt;
  }
  return *tflops * tera;
}

double dense_peak_flops(const Gpu& gpu) {
  return std::max(gpu.tflops.fp16.value_or(0), gpu.tflops.bf16.value_or(0)) * tera;
}

void check_precision(const Gpu& gpu, Precision precision, const std::string& key, Problems& problems) {
  if (peak_flops(gpu, precision)) {
    return;
  }
  std::vector<std::string> supported;
  for (const std::string& name : all_names<Precision>()) {
    if (peak_flops(gpu, from_name<Precision>(name))) {
      supported.push_back(name);
    }
  }
  problems.add(key,
               fmt::format("{} cannot compute in {}; it has {}", gpu.name ? quote(*gpu.name) : "this GPU",
                           name_of(precision), join(supported)));
}

}  // namespace lockstep::platforms
