// Pipeline schedules against their papers' closed forms, with passes of fixed length and free transfers.
#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "support/test.hpp"
#include "workloads/schedules/schedule.hpp"

namespace lockstep::test {
namespace {

using namespace workloads;

/// A forward pass, and each half of a backward pass, takes one unit.
constexpr int whole_pass = 3;

/// When the last stage finishes, or nothing if the stages wait for each other for ever.
std::optional<int> makespan(Schedule schedule, const Pipeline& pipeline) {
  const int last_position = pipeline.stages * pipeline.chunks - 1;
  std::vector<Tasks> remaining(pipeline.stages);
  for (int stage = 0; stage < pipeline.stages; ++stage) {
    remaining[stage] = tasks_of(schedule, pipeline, stage);
    std::reverse(remaining[stage].begin(), remaining[stage].end());
  }
  // Keyed by direction, micro-batch and position in the model.
  std::map<std::tuple<bool, int, int>, int> ended;
  std::vector<int> clock(pipeline.stages);
  const auto advance = [&](int stage) {
    const Task task = remaining[stage].back();
    const int position = task.chunk * pipeline.stages + stage;
    const bool forward = task.pass == Pass::Forward;
    std::tuple input = {forward, task.micro_batch, position + (forward ? -1 : 1)};
    if (task.pass == Pass::WeightGradients || (!forward && position == last_position)) {
      input = {task.pass != Pass::WeightGradients, task.micro_batch, position};
    }
    if (!(forward && position == 0) && !ended.contains(input)) {
      return false;
    }
    clock[stage] = std::max(clock[stage], ended[input]) + (task.pass == Pass::Backward ? 2 : 1);
    ended.try_emplace({forward, task.micro_batch, position}, clock[stage]);
    remaining[stage].pop_back();
    return true;
  };

  for (bool moved = true; moved;) {
    moved = false;
    for (int stage = 0; stage < pipeline.stages; ++stage) {
      while (!remaining[stage].empty() && advance(stage)) {
        moved = true;
      }
    }
  }
  const bool finished =
      std::all_of(remaining.begin(), remaining.end(), [](const Tasks& tasks) { return tasks.empty(); });
  return finished ? std::optional(*std::max_element(clock.begin(), clock.end())) : std::nullopt;
}

TEST_CASE("GPipe and 1F1B idle for p - 1 passes through one chunk", "[schedules]") {
  const Schedule schedule = GENERATE(Schedule::Gpipe, Schedule::OneForwardOneBackward);
  const int stages = GENERATE(2, 4, 7);
  const int chunks = GENERATE(1, 2, 5);
  const int micro_batches = stages * GENERATE(1, 3);
  CHECK(makespan(schedule, {stages, chunks, micro_batches}) ==
        (micro_batches * chunks + stages - 1) * whole_pass);
}

TEST_CASE("zero-bubble idles for F + B - W on each later stage", "[schedules]") {
  const int stages = GENERATE(2, 4, 7);
  const int micro_batches = stages * GENERATE(1, 3);
  CHECK(makespan(Schedule::ZeroBubble, {stages, 1, micro_batches}) ==
        micro_batches * whole_pass + stages - 1);
}

TEST_CASE("a single micro-batch takes the sum of all stages", "[schedules]") {
  const int chunks = GENERATE(1, 2);
  CHECK(makespan(Schedule::OneForwardOneBackward, {4, chunks, 1}) == 4 * chunks * whole_pass);
}

TEST_CASE("interleaving keeps its small bubble when the stages do not divide the micro-batches",
          "[schedules]") {
  CHECK(makespan(Schedule::OneForwardOneBackward, {4, 2, 10}) == (10 * 2 + 3) * whole_pass);
}

TEST_CASE("every schedule finishes, and runs each pass once", "[schedules]") {
  const Schedule schedule = GENERATE(Schedule::Gpipe, Schedule::OneForwardOneBackward, Schedule::ZeroBubble);
  const size_t tasks_each = schedule == Schedule::ZeroBubble ? 3 : 2;
  for (int stages = 1; stages <= 6; ++stages) {
    for (int chunks = 1; chunks <= 3; ++chunks) {
      for (int micro_batches = 1; micro_batches <= 14; ++micro_batches) {
        CAPTURE(stages, chunks, micro_batches);
        const Pipeline pipeline = {stages, chunks, micro_batches};
        REQUIRE(makespan(schedule, pipeline) >= micro_batches * chunks * whole_pass);
        REQUIRE(tasks_of(schedule, pipeline, stages - 1).size() == tasks_each * micro_batches * chunks);
      }
    }
  }
}

}  // namespace
}  // namespace lockstep::test
