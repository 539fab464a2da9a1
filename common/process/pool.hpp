// Runs tasks in forked children. SimGrid has one engine per process and aborts on errors, so this is how
// to simulate on several cores and how to outlive a crash. Every child starts from the same parent, so no
// answer depends on the number of children or on the tasks before it.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "common/progress.hpp"
#include "common/units.hpp"

namespace lockstep {

struct PoolOptions {
  /// Children at a time; 0 for one on each core that this process may use.
  int jobs = 0;
  /// Of wall-clock time, for each task.
  std::optional<Seconds> timeout;
};

struct TaskOutcome {
  enum class Ending {
    Done,
    /// It threw InputError.
    Refused,
    /// It threw RunError.
    Failed,
    /// It threw anything else, exited, or was killed.
    Crashed,
    TimedOut,
  };

  Ending ending = Ending::Done;
  /// What the task returned, or else why it did not.
  std::string text;
};

/// Runs in a child: what it changes in memory is lost, and only the text comes back.
using Task = std::function<std::string(size_t index)>;
/// The same for a task that tells how far it has come.
using ReportingTask = std::function<std::string(size_t index, const Progress& progress)>;
/// Runs in the parent, in the order in which tasks end. Returns whether to go on.
using TaskReceiver = std::function<bool(size_t index, TaskOutcome outcome)>;

/// Runs a task in this process, and turns what it throws into an ending.
TaskOutcome attempt(const Task& task, size_t index);

/// Starts tasks 0 to count - 1 in order. No child outlives the call, or the parent. Throws Interrupted on
/// Ctrl-C, and RunError if no process can be started.
void run_in_children(size_t count, const Task& task, const TaskReceiver& receive,
                     const PoolOptions& options = {});
/// `progress` is told the share of all tasks that is done, with what the running ones have reported.
void run_in_children(size_t count, const ReportingTask& task, const TaskReceiver& receive,
                     const PoolOptions& options, const Progress& progress);

}  // namespace lockstep
