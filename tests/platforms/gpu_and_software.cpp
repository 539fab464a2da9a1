#include <nlohmann/json.hpp>

#include "common/input/presets.hpp"
#include "platforms/gpus.hpp"
#include "platforms/software_numbers.hpp"
#include "support/test.hpp"

namespace lockstep::platforms {
namespace {

using test::contains;
using test::near;
using test::refusal;

Software profile(const std::string& json) {
  return read_keys<Software>(parse_json(json, "test"), "software");
}

template <class Check>
std::string problems_of(Check check) {
  Problems problems;
  check(problems);
  return refusal([&] { problems.throw_if_any(); });
}

}  // namespace

TEST_CASE("Every accelerator has its datasheet's dense 16-bit rate", "[gpu]") {
  const std::vector<std::pair<std::string, double>> tflops = {
      {"v100-32gb", 125}, {"titan-rtx", 130}, {"a100-40gb", 312}, {"a100-80gb", 312}, {"h100-sxm", 989},
      {"h100-pcie", 756}, {"h100-nvl", 835},  {"h200", 989},      {"b200", 2250},     {"gb200", 2500},
      {"mi50", 26.5},     {"mi100", 184.6},   {"mi300x", 1307},   {"tpu-v4", 275},    {"tpu-v5p", 459},
      {"h800", 989},      {"h20", 148},       {"h100-96gb", 989}, {"b300", 2250},     {"gb300", 2500},
      {"mi325x", 1300},   {"mi355x", 2500}};
  CHECK(Presets(resources(), "gpu").names().size() == tflops.size());
  for (const auto& [name, rate] : tflops) {
    const Gpu gpu = gpu_named(name);
    CHECK(gpu.name == name);
    CHECK_THAT(dense_peak_flops(gpu), near(rate * 1e12));
    CHECK(problems_of([&](Problems& problems) { check(gpu, "gpu", problems); }).empty());
  }
}

TEST_CASE("A precision that a device lacks is refused, naming those it has", "[gpu]") {
  const auto message = [](const std::string& name, Precision precision) {
    return problems_of([&](Problems& problems) {
      check_precision(gpu_named(name), precision, "training.precision", problems);
    });
  };
  CHECK_THAT(message("v100-32gb", Precision::Bf16), contains("training.precision") && contains("fp32, fp16"));
  CHECK_THAT(message("a100-80gb", Precision::Fp8), contains("bf16"));
  CHECK(message("h100-sxm", Precision::Fp8).empty());
}

TEST_CASE("A device needs only its memory, its bandwidth and a 16-bit rate", "[gpu]") {
  Json sheet = {{"memory", "96GB"}, {"memory_bandwidth", "2TB/s"}, {"tflops", {{"bf16", 400}}}};
  CHECK(dense_peak_flops(read_keys<Gpu>(sheet, "gpu")) == 400e12);
  sheet["tflops"] = {{"fp32", 50}};
  CHECK_THAT(problems_of([&](Problems& problems) { check(read_keys<Gpu>(sheet, "gpu"), "gpu", problems); }),
             contains("gpu.tflops"));
}

TEST_CASE("A profile's number may differ by generation", "[software]") {
  const Software software =
      profile(R"({"matmul_efficiency": {"hopper": 0.5, "other": 0.25}, "step_overhead": "2s"})");
  CHECK(tuning_for(software, gpu_named("h200")).matmul_efficiency == 0.5);
  CHECK(tuning_for(software, gpu_named("mi300x")).matmul_efficiency == 0.25);
  CHECK(tuning_for(software, gpu_named("mi300x")).step_overhead == Seconds{2});
  CHECK_THAT(refusal([] { profile(R"({"matmul_efficiency": {"hopper": 0.5}})"); }), contains("other"));
  CHECK_THAT(refusal([] { profile(R"({"matmul_efficiency": {"hopper": 0, "other": 1}})"); }),
             contains("software.matmul_efficiency.hopper"));
}

TEST_CASE("Setting a number on one generation survives saving, and changes no other", "[software]") {
  for (size_t number = 0; number < software_numbers().size(); ++number) {
    Software software;
    set_number(software, number, Generation::Ampere, 0.125);
    Json saved;
    write_keys(software, saved);
    const auto loaded = read_keys<Software>(saved, "software");
    CHECK(number_of(loaded, number, Generation::Ampere) == 0.125);
    CHECK(number_of(loaded, number, Generation::Hopper) == software_numbers()[number].typical);
  }
}

TEST_CASE("An ideal profile refuses numbers that it would ignore", "[software]") {
  const Software software = profile(R"({"ideal": true, "speed_spread": 0.1})");
  CHECK_THAT(problems_of([&](Problems& problems) { check(software, problems); }),
             contains("software.speed_spread"));
}

TEST_CASE("The built-in profiles describe no site", "[software]") {
  const Presets presets(resources(), "software");
  CHECK(presets.names().size() == 8);
  for (const std::string& name : presets.names()) {
    const auto software = read_preset<Software>(resources(), "software", name);
    const Tuning tuning = tuning_for(software, gpu_named("h100-sxm"));
    CHECK(software.name == name);
    CHECK(tuning.ideal == (name == "ideal"));
    CHECK((tuning.scale_up_factor == 1 && tuning.network_factor == 1 && tuning.latency_factor == 1));
  }
}

TEST_CASE("No built-in profile has an efficiency above 1", "[software]") {
  const Presets presets(resources(), "software");
  for (const std::string& name : presets.names()) {
    const auto software = read_preset<Software>(resources(), "software", name);
    for (size_t number = 0; number < software_numbers().size(); ++number) {
      for (size_t generation = 0; generation < names(Generation{}).size(); ++generation) {
        CAPTURE(name, software_numbers()[number].name, generation);
        CHECK((!software_numbers()[number].is_efficiency ||
               number_of(software, number, static_cast<Generation>(generation)) <= 1));
      }
    }
  }
}

}  // namespace lockstep::platforms
