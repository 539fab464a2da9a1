#include "common/process/pool.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <vector>

#include "common/process/interruption.hpp"
#include "support/test.hpp"

namespace lockstep {
namespace {

using Ending = TaskOutcome::Ending;

std::vector<TaskOutcome> outcomes_of(size_t count, const Task& task, const PoolOptions& options) {
  std::vector<TaskOutcome> outcomes(count);
  const auto keep = [&](size_t index, TaskOutcome outcome) {
    outcomes[index] = std::move(outcome);
    return true;
  };
  run_in_children(count, task, keep, options);
  return outcomes;
}

std::string sleep_forever() {
  while (true) {
    pause();
  }
}

bool has_children() {
  return waitpid(-1, nullptr, WNOHANG) != -1;
}

TEST_CASE("Each task starts from the parent's state, and its whole answer comes back", "[pool]") {
  char letter = 'a';
  const auto task = [&](size_t index) { return std::string(index * 100'000, letter++); };
  const auto outcomes = outcomes_of(5, task, {.jobs = GENERATE(1, 3, 20)});
  for (size_t index = 0; index < outcomes.size(); ++index) {
    CHECK(outcomes[index].ending == Ending::Done);
    CHECK((outcomes[index].text == std::string(index * 100'000, 'a')));
  }
}

TEST_CASE("Every way in which a task can go wrong is told apart", "[pool]") {
  const std::vector<std::function<void()>> tasks = {
      [] { throw InputError("bad key"); },
      [] { throw RunError("deadlock"); },
      [] { throw std::logic_error("bug"); },
      [] { raise(SIGKILL); },
      [] { _exit(0); },
  };
  const auto task = [&](size_t index) {
    tasks[index]();
    return std::string();
  };
  const auto outcomes = outcomes_of(tasks.size(), task, {});
  CHECK((outcomes[0].ending == Ending::Refused && outcomes[0].text == "bad key"));
  CHECK((outcomes[1].ending == Ending::Failed && outcomes[1].text == "deadlock"));
  CHECK((outcomes[2].ending == Ending::Crashed && outcomes[2].text == "bug"));
  CHECK(outcomes[3].ending == Ending::Crashed);
  CHECK_THAT(outcomes[3].text, test::contains("signal 9"));
  CHECK(outcomes[4].ending == Ending::Crashed);

  const auto endless = [](size_t) { return sleep_forever(); };
  CHECK(outcomes_of(1, endless, {.timeout = Seconds{0.02}})[0].ending == Ending::TimedOut);
}

TEST_CASE("Progress counts what running tasks have reported, as well as the tasks that have ended",
          "[pool]") {
  const auto task = [](size_t index, const Progress& progress) {
    progress(0.25 * static_cast<double>(index));
    return index == 0 ? std::string() : sleep_forever();
  };
  const auto go_on = [](size_t, const TaskOutcome&) { return true; };
  const auto stop_when_all_have_reported = [](double done) {
    if (done == (1 + 0.25 + 0.5 + 0) / 4) {
      throw Interrupted("seen");
    }
  };
  CHECK_THROWS_AS(
      run_in_children(4, task, go_on, {.jobs = 2, .timeout = minute}, stop_when_all_have_reported),
      Interrupted);
}

TEST_CASE("No child is left when the receiver stops or the user interrupts", "[pool]") {
  const auto only_first_ends = [](size_t index) { return index == 0 ? std::string() : sleep_forever(); };
  const auto stop = [](size_t, const TaskOutcome&) { return false; };
  run_in_children(10, only_first_ends, stop, {.jobs = 3});
  CHECK_FALSE(has_children());

  const auto interrupt = [](size_t, const TaskOutcome&) { return raise(SIGINT) == 0; };
  CHECK_THROWS_AS(run_in_children(10, only_first_ends, interrupt, {.jobs = 3}), Interrupted);
  CHECK_FALSE(has_children());
}

}  // namespace
}  // namespace lockstep
