#include "analysis/calibration/calibration.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/validation/measured_table.hpp"
#include "common/random.hpp"
#include "support/test.hpp"

namespace lockstep::analysis {
namespace {

using platforms::Software;
using test::contains;
using test::near;

constexpr double noise = 0.01;

Software profile(const std::string& json) {
  return read_keys<Software>(parse_json(json, "test"), "software");
}

/// The rows of a table, as a cluster that runs `truth` would measure them.
std::vector<Measurement> measured(const std::string& table, const Software& truth) {
  Surroundings surroundings = no_surroundings();
  surroundings.base.set("cluster.gpu=h100-sxm");
  Warnings warnings;
  std::vector<Measurement> rows = read_measured_table(table, "runs.csv", surroundings, warnings);
  Random random(1, "measurement noise");
  for (Measurement& row : rows) {
    row.value = predict(row, truth) * (1 + noise * random.normal());
  }
  return rows;
}

/// Steps that differ in how much they owe to matrix products, to attention and to memory.
std::string varied_steps() {
  std::string table = "gpus,layers,hidden,heads,vocab,seq_len,global_batch,recompute,step_s\n";
  for (const int hidden : {1024, 4096, 12288}) {
    for (const int seq_len : {2048, 8192, 65536}) {
      for (const int batch : {1, 8}) {
        for (const char* recompute : {"none", "full"}) {
          table +=
              fmt::format("1,4,{},{},32000,{},{},{},1\n", hidden, hidden / 128, seq_len, batch, recompute);
        }
      }
    }
  }
  return table;
}

std::string all_reduces(const std::vector<int>& gpu_counts) {
  std::string table = "gpus,op,bytes,time_us\n";
  for (const int gpus : gpu_counts) {
    for (int power = 10; power <= 32; power += 2) {
      table += fmt::format("{},all_reduce,{},1\n", gpus, std::int64_t{1} << power);
    }
  }
  return table;
}

FittedNumber number(const Calibration& calibration, const std::string& name) {
  const auto found = std::find_if(calibration.numbers.begin(), calibration.numbers.end(),
                                  [&](const FittedNumber& fitted) { return fitted.number.name == name; });
  REQUIRE(found != calibration.numbers.end());
  return *found;
}

/// Times of a + b + c, where the last two unknowns always come together.
LinearModel three_costs(const std::vector<std::array<double, 3>>& first_second_and_measured) {
  const Unknown cost{.start = 1, .width = 1, .low = 0.01, .high = 100};
  LinearModel model{{cost, cost, cost}, {1, 1, 1}, {}, noise};
  for (const auto& [first, second, time] : first_second_and_measured) {
    model.rows.push_back({time, first + 2 * second, {first, second, second}});
  }
  return model;
}

}  // namespace

TEST_CASE("The fit ignores an outlier, and knows what it cannot tell apart", "[calibration]") {
  // 2 of the first and 3 of the other two together.
  const LinearModel model =
      three_costs({{1, 0, 2}, {0, 1, 3}, {1, 1, 5}, {2, 1, 7}, {1, 2, 8}, {3, 1, 9}, {1, 3, 11}, {2, 2, 30}});
  const std::vector<double> values = best_values(model);
  CHECK_THAT(values[0], near(2, 0.01));
  CHECK_THAT(values[1] + values[2], near(3, 0.01));
  const std::vector<double> shares = unexplained_shares(model);
  CHECK(shares[0] < 0.01);
  CHECK(shares[1] > 0.4);
}

TEST_CASE("Calibration recovers a framework's numbers from noisy steps", "[calibration]") {
  const Software truth = profile(R"({"matmul_efficiency": 0.7, "attention_efficiency": 0.45,
                                     "step_overhead": "40ms"})");
  const Calibration calibration = calibrate(measured(varied_steps(), truth), Software{});
  CHECK_THAT(number(calibration, "matmul_efficiency").after, near(0.7, 0.03));
  CHECK_THAT(number(calibration, "attention_efficiency").after, near(0.45, 0.03));
  CHECK_THAT(number(calibration, "step_overhead").after, near(0.04, 0.1));
  CHECK(number(calibration, "attention_efficiency").determined);
  for (const char* unmeasured : {"fp8_efficiency", "network_efficiency", "speed_spread", "network_factor"}) {
    CHECK_FALSE(number(calibration, unmeasured).determined);
    CHECK(number(calibration, unmeasured).after == number(calibration, unmeasured).before);
  }
  const ErrorChange& errors = calibration.errors.front();
  CHECK(errors.before.mean > 0.15);
  CHECK(errors.after.mean < noise);
  CHECK(errors.left_out->mean > errors.after.mean);
  CHECK(errors.left_out->mean < 3 * noise);
}

TEST_CASE("Calibration recovers a site's numbers from noisy collectives", "[calibration]") {
  const Software truth = profile(R"({"scale_up_factor": 0.8, "network_factor": 0.4, "latency_factor": 2})");
  const Calibration both = calibrate(measured(all_reduces({8, 32}), truth), Software{});
  CHECK_THAT(number(both, "scale_up_factor").after, near(0.8, 0.03));
  CHECK_THAT(number(both, "network_factor").after, near(0.4, 0.03));
  CHECK_THAT(number(both, "latency_factor").after, near(2, 0.03));

  const Calibration one_node = calibrate(measured(all_reduces({8}), truth), Software{});
  CHECK(number(one_node, "scale_up_factor").determined);
  CHECK_FALSE(number(one_node, "network_factor").determined);
}

TEST_CASE("Steps that are faster than physically possible leave a number at its limit", "[calibration]") {
  const Calibration calibration =
      calibrate(measured(varied_steps(), profile(R"({"attention_efficiency": 1.9})")), Software{});
  CHECK(number(calibration, "attention_efficiency").after == 1);
  CHECK(number(calibration, "attention_efficiency").at_limit);
}

TEST_CASE("Calibration needs one profile with numbers to start from", "[calibration]") {
  const auto rows = measured(
      "gpus,model,seq_len,global_batch,software,step_s\n"
      "1,llama3.1-8b,512,1,megatron-core,1\n1,llama3.1-8b,512,1,pytorch-fsdp,1\n",
      Software{});
  CHECK_THAT(test::refusal([&] { calibrate(rows, std::nullopt); }), contains("megatron-core, pytorch-fsdp"));
  CHECK_THAT(test::refusal([&] { calibrate({rows[0]}, profile(R"({"ideal": true})")); }), contains("ideal"));
  CHECK(calibrate(rows, rows[1].scenario.software).errors.front().after.rows == 1);
}

}  // namespace lockstep::analysis
