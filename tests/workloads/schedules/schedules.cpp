// Pipeline schedules against their papers' closed forms, with passes of fixed length and free transfers.
#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "support/test.hpp"
#include "workloads/plan/stages.hpp"
#include "workloads/schedules/schedule.hpp"

namespace lockstep::test {
namespace {

using namespace workloads;

/// A forward pass, and each half of a backward pass, takes one unit unless the proportions say otherwise.
constexpr int whole_pass = 3;

class Clockwork {
 public:
  /// A pair takes `pair_saving` less than its two passes alone.
  Clockwork(Schedule schedule, const Pipeline& pipeline, double pair_saving = 0)
      : pipeline_(pipeline), pair_saving_(pair_saving), stages_(pipeline.stages) {
    const Plan plan = {.pp = pipeline.stages, .schedule = schedule, .virtual_stages = pipeline.chunks};
    for (int index = 0; index < pipeline.stages; ++index) {
      Stage& stage = stages_[index] = {tasks_of(schedule, pipeline, index), seats_of(plan, index)};
      // What the previous step left comes first, and waits for nothing.
      for (int left = tasks_carried_over(schedule, pipeline, index); left > 0; --left) {
        stage.clock += pipeline.proportions.weight_gradients;
        stage.tasks.pop_back();
      }
    }
  }

  /// When the last stage finishes, or nothing if the stages wait for each other for ever.
  std::optional<double> makespan() {
    for (bool moved = true; moved;) {
      moved = false;
      for (Stage& stage : stages_) {
        while (stage.done < stage.tasks.size() && advance(stage)) {
          moved = true;
        }
      }
    }
    const bool finished =
        std::ranges::all_of(stages_, [](const Stage& stage) { return stage.done == stage.tasks.size(); });
    return finished ? std::optional(std::ranges::max(stages_, {}, &Stage::clock).clock) : std::nullopt;
  }

 private:
  struct Stage {
    Tasks tasks;
    std::vector<Seat> seats;
    size_t done = 0;
    double clock = 0;
  };
  /// Whether it is forward, the micro-batch, and the position in the model.
  using Result = std::tuple<bool, int, int>;

  std::optional<double> input_ready(const Task& task, int position) const {
    const bool forward = task.pass == Pass::Forward;
    Result input = {forward, task.micro_batch, position + (forward ? -1 : 1)};
    if (task.pass == Pass::WeightGradients ||
        (!forward && position == pipeline_.stages * pipeline_.chunks - 1)) {
      input = {task.pass != Pass::WeightGradients, task.micro_batch, position};
    }
    if (forward && position == 0) {
      return 0;
    }
    return ended_.contains(input) ? std::optional(ended_.at(input)) : std::nullopt;
  }

  bool advance(Stage& stage) {
    const Proportions& cost = pipeline_.proportions;
    const std::array durations = {cost.forward, cost.input_gradients + cost.weight_gradients,
                                  cost.input_gradients, cost.weight_gradients};
    const auto together = std::span(stage.tasks).subspan(stage.done, stage.tasks[stage.done].paired ? 2 : 1);
    double start = stage.clock;
    double duration = together.size() > 1 ? -pair_saving_ : 0;
    for (const Task& task : together) {
      const std::optional<double> ready = input_ready(task, stage.seats[task.chunk].position);
      if (!ready) {
        return false;
      }
      start = std::max(start, *ready);
      duration += durations[static_cast<size_t>(task.pass)];
    }
    stage.clock = start + duration;
    for (const Task& task : together) {
      ended_.try_emplace({task.pass == Pass::Forward, task.micro_batch, stage.seats[task.chunk].position},
                         stage.clock);
    }
    stage.done += together.size();
    return true;
  }

  Pipeline pipeline_;
  double pair_saving_;
  std::vector<Stage> stages_;
  std::map<Result, double> ended_;
};

std::optional<double> makespan(Schedule schedule, const Pipeline& pipeline) {
  return Clockwork(schedule, pipeline).makespan();
}

/// The most passes through a chunk whose activations one stage holds at once.
int most_in_flight(Schedule schedule, const Pipeline& pipeline) {
  int most = 0;
  for (int stage = 0; stage < pipeline.stages; ++stage) {
    int alive = 0;
    for (const Task& task : tasks_of(schedule, pipeline, stage)) {
      alive += task.pass == Pass::Forward ? 1 : task.pass == Pass::InputGradients ? 0 : -1;
      most = std::max(most, alive);
    }
  }
  return most;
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

TEST_CASE("ZB-2p has no bubble if the passes are equal, and holds 2p - 1 micro-batches", "[schedules]") {
  const int stages = GENERATE(2, 4, 7);
  const Pipeline pipeline = {stages, 1, stages * GENERATE(2, 5)};
  CHECK(makespan(Schedule::ZeroBubble2p, pipeline) == pipeline.micro_batches * whole_pass);
  CHECK(most_in_flight(Schedule::ZeroBubble2p, pipeline) == 2 * stages - 1);
}

TEST_CASE("ZB-2p beats ZB-H2's bubble of (p - 1)(F + B - 2W) where the weights' gradients are short",
          "[schedules]") {
  const Pipeline pipeline = {8, 1, 32, false, {1.2, 1.3, 1, 0.5}};
  const double bubble = *makespan(Schedule::ZeroBubble2p, pipeline) - 32 * 3.5;
  CHECK(bubble < 7 * (1.2 + 1.3 - 2));
  CHECK(bubble < 0.02 * 32 * 3.5);
}

TEST_CASE("ZB-V has no bubble if the passes are equal, and holds as much as 1F1B", "[schedules]") {
  const int stages = GENERATE(2, 4, 7);
  const Pipeline pipeline = {stages, 2, stages * GENERATE(2, 5)};
  CHECK(makespan(Schedule::ZeroBubbleV, pipeline) == 2 * pipeline.micro_batches * whole_pass);
  CHECK(most_in_flight(Schedule::ZeroBubbleV, pipeline) == 2 * stages);
}

TEST_CASE("DualPipe and DualPipeV idle for (p/2 - 1)(P + B - 2W) and hold p + 1 micro-batches",
          "[schedules]") {
  const int chunks = GENERATE(4, 8, 14);
  const int each_way = chunks * GENERATE(1, 3);
  const auto [schedule, pipeline] =
      GENERATE_COPY(std::pair(Schedule::DualPipe, Pipeline{chunks, 1, 2 * each_way, true}),
                    std::pair(Schedule::DualPipeV, Pipeline{chunks / 2, 2, each_way, true}));
  constexpr int pair = whole_pass;
  CHECK(makespan(schedule, pipeline) == 2 * each_way * whole_pass + (chunks / 2 - 1) * (pair + 1 - 2));
  CHECK(most_in_flight(schedule, pipeline) == chunks + 1);
}

TEST_CASE("1F1B in pairs gains what each pair saves, and loses nothing to the pairing", "[schedules]") {
  const int stages = GENERATE(1, 2, 4);
  const int chunks = GENERATE(1, 3);
  const auto time_of = [&](int micro_batches) {
    return *Clockwork(Schedule::OneForwardOneBackward, {stages, chunks, micro_batches, true}, 0.5).makespan();
  };
  CHECK(time_of(8 * stages) - time_of(6 * stages) == 2 * stages * chunks * (whole_pass - 0.5));
}

TEST_CASE("every schedule finishes, and runs each pass once", "[schedules]") {
  const auto schedule = static_cast<Schedule>(GENERATE(range<size_t>(0, names(Schedule{}).size())));
  const bool pairs = GENERATE(false, true);
  const PipelineShape shape = shape_of(schedule);
  const bool is_dual = schedule == Schedule::DualPipe || schedule == Schedule::DualPipeV;
  const int stride = shape == PipelineShape::TwoWay ? 2 : 1;
  const int fewest_chunks = shape == PipelineShape::V ? 2 : 1;
  const int most_chunks =
      shape == PipelineShape::Loop && schedule != Schedule::ZeroBubble2p ? 3 : fewest_chunks;
  for (int stages = stride; stages <= 6; stages += stride) {
    for (int chunks = fewest_chunks; chunks <= most_chunks; ++chunks) {
      for (int micro_batches = is_dual ? 2 * stages : 1; micro_batches <= 15; micro_batches += stride) {
        CAPTURE(name_of(schedule), pairs, stages, chunks, micro_batches);
        const Pipeline pipeline = {stages, chunks, micro_batches, pairs};
        REQUIRE(makespan(schedule, pipeline) >= micro_batches * chunks * whole_pass);
        double work = 0;
        for (const Task& task : tasks_of(schedule, pipeline, stages - 1)) {
          work += task.pass == Pass::Backward ? 2 : 1;
        }
        REQUIRE(work == whole_pass * micro_batches * chunks);
      }
    }
  }
}

}  // namespace
}  // namespace lockstep::test
