#include "platforms/software.hpp"

#include <type_traits>

#include "platforms/software_numbers.hpp"

namespace lockstep::platforms {
namespace {

template <class T, const Range& bounds>
struct Number {
  using Value = T;
  using Values = ByGeneration<T, bounds>;
  static constexpr const Range& range = bounds;

  const char* name;
  Setting<T, bounds> Software::*setting;
  T Tuning::*tuned;
  T typical;
  const char* help;
  Scope scope = Scope::Framework;
  double highest_efficiency = 1;
};

/// A site may be better than the typical one.
constexpr double better_than_typical = 1.4;

using Efficiency = Number<double, efficiency_range>;
using Factor = Number<double, factor_range>;
using Loss = Number<double, loss_range>;
using Overhead = Number<Seconds, overhead_range>;
using AnyNumber = std::variant<Efficiency, Factor, Loss, Overhead>;

constexpr std::array<AnyNumber, 24> numbers = {
    Efficiency{"matmul_efficiency", &Software::matmul_efficiency, &Tuning::matmul_efficiency, 0.9,
               "The fraction of the GPU's attainable rate that large matrix multiplies reach in a real job"},
    Efficiency{"fp8_efficiency", &Software::fp8_efficiency, &Tuning::fp8_efficiency, 0.85,
               "An extra factor on `matmul_efficiency` for matrix multiplies in 8 bits or fewer"},
    Efficiency{"attention_efficiency", &Software::attention_efficiency, &Tuning::attention_efficiency, 0.7,
               "The fraction of the GPU's attainable 16-bit rate that the matrix multiplies inside fused "
               "attention reach"},
    Efficiency{"elementwise_efficiency", &Software::elementwise_efficiency, &Tuning::elementwise_efficiency,
               0.7,
               "The fraction of the memory bandwidth that normalisations, activation functions, casts and "
               "the optimizer reach, counting only the bytes that they must move"},
    Efficiency{"streaming_efficiency", &Software::streaming_efficiency, &Tuning::streaming_efficiency, 0.85,
               "The fraction of the memory bandwidth at which matrix multiplies, attention and compiled "
               "kernels read their inputs"},
    Overhead{"kernel_overhead", &Software::kernel_overhead, &Tuning::kernel_overhead, 4 * microsecond,
             "The time that the GPU adds to every kernel to start and finish it"},
    Overhead{"launch_interval", &Software::launch_interval, &Tuning::launch_interval, 40 * microsecond,
             "The time that the CPU takes to launch a kernel. No kernel takes less time than this, unless it "
             "is part of a CUDA graph"},
    Loss{"overlap_slowdown", &Software::overlap_slowdown, &Tuning::overlap_slowdown, 0.2,
         "The seconds of compute that are lost for each second of communication that overlaps with it"},
    Efficiency{"scale_up_efficiency", &Software::scale_up_efficiency, &Tuning::scale_up_efficiency, 0.85,
               "The fraction of the bandwidth measured by nccl-tests that a real job reaches inside a node "
               "or an NVLink domain"},
    Efficiency{
        "network_efficiency", &Software::network_efficiency, &Tuning::network_efficiency, 0.85,
        "The fraction of the bandwidth measured by nccl-tests that a real job reaches through the NICs"},
    Overhead{"collective_overhead", &Software::collective_overhead, &Tuning::collective_overhead,
             10 * microsecond, "The time that the framework adds to each collective"},
    Overhead{"step_overhead", &Software::step_overhead, &Tuning::step_overhead, Seconds{0.01},
             "The time that the CPU adds to each step, for work such as loading data, checking the loss and "
             "logging"},
    Loss{"speed_spread", &Software::speed_spread, &Tuning::speed_spread, 0.015,
         "The standard deviation of the speeds of healthy GPUs, as a fraction of the mean. A job runs at the "
         "pace of its slowest GPU"},
    Efficiency{"scale_up_factor", &Software::scale_up_factor, &Tuning::scale_up_factor, 1,
               "The bandwidth that nccl-tests measures inside a node or an NVLink domain on your cluster, "
               "divided by that on a typical cluster",
               Scope::Site, better_than_typical},
    Efficiency{"network_factor", &Software::network_factor, &Tuning::network_factor, 1,
               "The bandwidth that nccl-tests measures through the NICs on your cluster, divided by that on "
               "a typical cluster",
               Scope::Site, better_than_typical},
    Factor{"latency_factor", &Software::latency_factor, &Tuning::latency_factor, 1,
           "The latency that nccl-tests measures on your cluster, divided by that on a typical cluster",
           Scope::Site},
    Efficiency{"fp4_efficiency", &Software::fp4_efficiency, &Tuning::fp4_efficiency, 0.8,
               "An extra factor on `fp8_efficiency` for matrix multiplies in FP4"},
    Efficiency{"block_scaling_efficiency", &Software::block_scaling_efficiency,
               &Tuning::block_scaling_efficiency, 0.93,
               "An extra factor on `fp8_efficiency` where `training.scaling` is `block` or `mx`"},
    Overhead{"expert_overhead", &Software::expert_overhead, &Tuning::expert_overhead, 5 * microsecond,
             "The time that each of a GPU's experts adds to a grouped matrix multiply in training"},
    Overhead{"host_sync", &Software::host_sync, &Tuning::host_sync, 500 * microsecond,
             "The time for which the GPU stands idle in each layer of experts, while the CPU reads how many "
             "tokens each expert has and launches their work"},
    Overhead{
        "host_time", &Software::host_time, &Tuning::host_time, 20 * microsecond,
        "The time that the framework's own code takes on the CPU for each kernel or collective outside a "
        "CUDA graph. The CPU runs ahead of the GPU, so this counts only once the GPU has caught up"},
    Overhead{
        "request_overhead", &Software::request_overhead, &Tuning::request_overhead, Seconds{0.01},
        "Under load, the time that a request takes to reach the scheduler: to be received and tokenised"},
    Overhead{"sequence_overhead", &Software::sequence_overhead, &Tuning::sequence_overhead, 5 * microsecond,
             "Under load, the time that the CPU adds to a pass for each sequence in it"},
    Loss{"load_slowdown", &Software::load_slowdown, &Tuning::load_slowdown, 0.1,
         "Under load, the fraction by which kernels take longer than they do in a fixed batch"},
};

double plain(double value) {
  return value;
}

double plain(Seconds value) {
  return value.value;
}

/// A number of a profile in its most general form.
template <class N>
typename N::Values by_generation(const Software& software, const N& number) {
  const auto& setting = software.*number.setting;
  if (!setting) {
    return {{}, number.typical};
  }
  if (const auto* everywhere = std::get_if<typename N::Value>(&*setting)) {
    return {{}, *everywhere};
  }
  return std::get<typename N::Values>(*setting);
}

template <class N>
typename N::Value value_on(const Software& software, const N& number, Generation generation) {
  const auto values = by_generation(software, number);
  if (generation == Generation::Other) {
    return values.other;
  }
  return values.named[static_cast<size_t>(generation)].value_or(values.other);
}

template <class Visit>
void for_each_number(Visit visit) {
  for (const AnyNumber& number : numbers) {
    std::visit(visit, number);
  }
}

}  // namespace

void describe(Keys& keys, Software& software) {
  keys.optional("format_version", software.version,
                "The version of the format that a saved profile is written in", between(1, profile_version));
  keys.optional("name", software.name, "The name by which results and messages refer to the profile");
  keys.optional("description", software.description, "A one-line description of the profile");
  keys.add("ideal", software.ideal, false,
           "Simulate perfect software: matrix multiplies and attention run at the GPU's peak rate, other "
           "kernels take no time, and links run at full bandwidth with no latency");
  keys.add("framework", software.framework, Framework::Megatron,
           "Whose copies of the weights, gradients and optimizer state training keeps in memory: Megatron's, "
           "those of PyTorch's own mixed precision and FSDP, or DeepSpeed's. It also sets the default of "
           "`plan.dtensor`");
  keys.add("engine", software.engine, Engine::TensorRtLlm,
           "The serving engine whose memory rules and scheduler defaults inference follows");
  keys.add("expandable_segments", software.expandable_segments, false,
           "The allocator can resize its blocks, so training needs no slack in memory (PyTorch's "
           "`expandable_segments`)");
  keys.add("loss_buffers", software.loss_buffers, Bytes{},
           "The memory that the loss allocates for each logit, beyond one copy in FP32. PyTorch's own "
           "cross-entropy takes 8 bytes, for its log-softmax and that one's gradient",
           between(0, 1024));
  for_each_number([&](const auto& number) {
    keys.optional(number.name, software.*number.setting, number.help, number.range);
  });
}

void check(const Software& software, Problems& problems) {
  for_each_number([&](const auto& number) {
    if (software.ideal && software.*number.setting) {
      problems.add(std::string("software.") + number.name,
                   "has no effect while software.ideal is true; remove it, or start from another profile");
    }
  });
}

Tuning tuning_for(const Software& software, const Gpu& gpu) {
  Tuning tuning;
  tuning.ideal = software.ideal;
  if (!software.ideal) {
    for_each_number(
        [&](const auto& number) { tuning.*number.tuned = value_on(software, number, gpu.generation); });
  }
  return tuning;
}

const std::vector<NumberInfo>& software_numbers() {
  static const std::vector<NumberInfo> all = [] {
    std::vector<NumberInfo> list;
    for_each_number([&]<class N>(const N& number) {
      bool once_a_step = false;
      if constexpr (std::is_same_v<N, Overhead>) {
        once_a_step = number.tuned == &Tuning::step_overhead;
      }
      list.push_back({number.name, number.scope, std::is_same_v<N, Overhead>, std::is_same_v<N, Efficiency>,
                      number.highest_efficiency, plain(number.typical), N::range, once_a_step});
    });
    return list;
  }();
  return all;
}

double number_of(const Software& software, size_t number, Generation generation) {
  return std::visit([&](const auto& chosen) { return plain(value_on(software, chosen, generation)); },
                    numbers.at(number));
}

bool differs_by_generation(const Software& software, size_t number) {
  const auto differs = [&]<class N>(const N& chosen) {
    const auto& setting = software.*chosen.setting;
    return setting && std::holds_alternative<typename N::Values>(*setting);
  };
  return std::visit(differs, numbers.at(number));
}

void set_number(Software& software, size_t number, Generation generation, double value) {
  const auto set = [&]<class N>(const N& chosen) {
    auto values = by_generation(software, chosen);
    if (generation == Generation::Other) {
      values.other = typename N::Value{value};
    } else {
      values.named[static_cast<size_t>(generation)] = typename N::Value{value};
    }
    software.*chosen.setting = values;
  };
  std::visit(set, numbers.at(number));
}

void set_number(Software& software, size_t number, double value) {
  std::visit([&]<class N>(const N& chosen) { software.*chosen.setting = typename N::Value{value}; },
             numbers.at(number));
}

}  // namespace lockstep::platforms
