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
  keys.optional("fp32", rates.fp32, "Dense FP32 TFLOP/s; absent if the device lacks it", plausible_tflops);
  keys.optional("fp16", rates.fp16, "Dense FP16 TFLOP/s; absent if the device lacks it", plausible_tflops);
  keys.optional("bf16", rates.bf16, "Dense BF16 TFLOP/s; absent if the device lacks it", plausible_tflops);
  keys.optional("fp8", rates.fp8, "Dense FP8 TFLOP/s; absent if the device lacks it", plausible_tflops);
  keys.optional("int8", rates.int8, "Dense INT8 TOP/s; absent if the device lacks it", plausible_tflops);
  keys.optional("int4", rates.int4, "Dense INT4 TOP/s; absent if the device lacks it", plausible_tflops);
}

void describe(Keys& keys, UsualNode& node) {
  keys.add("gpus", node.gpus, 8, "GPUs in the usual node", between(1, 4096));
  keys.add("scale_up", node.scale_up, topology::ScaleUp::Pcie, "How the node's GPUs are joined");
  keys.add("scale_up_bandwidth", node.scale_up_bandwidth, 31 * gigabyte_per_second,
           "A GPU's total over that interconnect, one way: half of what NVIDIA's sheets print",
           plausible_rate);
  keys.add("domain_gpus", node.domain_gpus, 0,
           "GPUs that the interconnect joins when it spans nodes, as in NVL72; 0 if it ends at the node",
           between(0, limits::gpus));
  keys.add("nics", node.nics, 1, "NICs in the usual node", between(1, 4096));
  keys.add("nic_bandwidth", node.nic_bandwidth, 100 * gigabit_per_second, "Of each NIC, one way",
           plausible_rate);
}

void describe(Keys& keys, Gpu& gpu) {
  keys.optional("name", gpu.name, "The device's name in results and messages");
  keys.optional("description", gpu.description, "One line about the device");
  keys.add("generation", gpu.generation, Generation::Other,
           "Chooses among a software profile's numbers; name the nearest one for a new device");
  keys.require("memory", gpu.memory, "Memory capacity", at_least(1));
  keys.require("memory_bandwidth", gpu.memory_bandwidth, "Peak memory bandwidth", plausible_rate);
  keys.require("tflops", gpu.tflops, "Peak rates without sparsity: half of what NVIDIA's sheets print");
  keys.add("attainable", gpu.attainable, 0.75,
           "Share of the peak that the best matrix multiply reaches within the power limit",
           between(0.01, 1));
  keys.add("cores", gpu.cores, 128,
           "Streaming multiprocessors, compute units or matrix units; sets how tiles fall into waves",
           between(1, 1e6));
  keys.add("power_watts", gpu.power_watts, 700, "Power when busy", plausible_watts);
  keys.add("idle_power_watts", gpu.idle_power_watts, 50, "Power when idle", plausible_watts);
  keys.optional("price_per_gpu_hour", gpu.price_per_gpu_hour,
                "US dollars, for a cluster that states no price; without either, costs are left out",
                between(0, 1e6));
  keys.add("host_link", gpu.host_link, 31 * gigabyte_per_second,
           "Between the host's memory and the GPU (PCIe), one way", plausible_rate);
  keys.add("in_switch_reduction", gpu.in_switch_reduction, false, "The scale-up switch can sum (NVLS)");
  keys.section("node", gpu.node, "The usual node, which gives the cluster its defaults");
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

std::optional<double> peak_flops(const Gpu& gpu, Precision precision) {
  const PeakRates& rates = gpu.tflops;
  const std::array in_order = {rates.fp32, rates.fp16, rates.bf16, rates.fp8, rates.int8, rates.int4};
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
