// The keys of a whole run, and the times of checkpoint traffic.
#include "sim/whole_run/checkpoint.hpp"

#include <string>

#include "common/input/presets.hpp"
#include "sim/whole_run/checkpoint_traffic.hpp"
#include "sim/whole_run/failures.hpp"
#include "support/test.hpp"

namespace lockstep::sim {
namespace {

using test::contains;
using test::near;

template <class Settings>
std::string problems_of(const Settings& settings) {
  Problems problems;
  check(settings, problems);
  return test::refusal([&] { problems.throw_if_any(); });
}

TEST_CASE("a checkpoint moves at the pace of the store or of the fullest node", "[checkpoint]") {
  const std::vector<Bytes> even(100, 10 * gigabyte);
  CHECK_THAT(transfer_time(even, {10e9}, ByteRate{100e9}).value, near(10, 1e-6));
  CHECK_THAT(transfer_time(even, {10e9}, ByteRate{1e13}).value, near(1, 1e-6));
  CHECK_THAT(transfer_time(even, {10e9}, std::nullopt).value, near(1, 1e-6));
  // Four nodes share the store for 2 s; the fullest then has 40 GB left for its own link.
  const std::vector<Bytes> uneven = {{10e9}, {10e9}, {}, {10e9}, {50e9}};
  CHECK_THAT(transfer_time(uneven, {10e9}, ByteRate{20e9}).value, near(6, 1e-6));
}

TEST_CASE("settings that contradict each other are refused with the fix", "[checkpoint]") {
  auto failures = defaults<Failures>();
  CHECK_THAT(problems_of(failures), contains("how often"));
  failures.mtbf = hour;
  CHECK(problems_of(failures).empty());
  failures.per_1000_node_days = 4;
  CHECK_THAT(problems_of(failures), contains("failures.per_1000_node_days=null"));
  failures.trace_nodes = 400;
  CHECK_THAT(problems_of(failures), contains("failures.trace_nodes"));

  auto checkpoint = defaults<Checkpoint>();
  checkpoint.interval = minute;
  checkpoint.fast = FastTier{.interval = hour, .write_time = {}, .read_time = {}};
  CHECK_THAT(problems_of(checkpoint), contains("checkpoint.fast.interval"));
}

TEST_CASE("every failures preset is valid", "[checkpoint]") {
  const Presets presets(resources(), "failures");
  REQUIRE(!presets.names().empty());
  for (const std::string& name : presets.names()) {
    CHECK(problems_of(read_preset<Failures>(resources(), "failures", name)).empty());
  }
}

}  // namespace
}  // namespace lockstep::sim
