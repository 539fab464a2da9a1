// Runs one rank of each of a job's classes through its program, for one step or for step after step.
//
// A kernel's time depends on nothing that happens later, so a stream runs ahead of SimGrid's clock, adding up
// times, until it needs a transfer that has yet to end. Only transfers that can meet others become events.
//
// A class has one clock, unless it is a loose gang. Its members then take each step together, but at their
// own times.
#pragma once

#include <boost/container/small_vector.hpp>
#include <map>
#include <vector>

#include "sim/replay/abridging.hpp"
#include "sim/replay/deadlocks.hpp"
#include "sim/replay/meetings.hpp"
#include "sim/replay/recording.hpp"
#include "sim/replay/signals.hpp"
#include "workloads/trace/merging.hpp"

namespace lockstep::sim {

/// Its parts point at each other, so it must not move.
class JobRunner {
 public:
  JobRunner(const ReplaySetup& setup, const Folding& folding, Carrier& carrier, const ReplayOptions& options,
            const workloads::TracePart& job);

  /// It gives up any step that is under way, which must have no transfer left in the network.
  void start_step(Seconds time);
  /// The network's listener, for the job's own flows.
  void end_transfer(int flow, Seconds end);

  // These are about the latest step.
  bool has_finished() const { return steps_done_ == all_steps_; }

  Seconds end() const;
  Breakdown breakdown() const;
  /// Of the job's recorded ranks.
  std::vector<Span> spans() const;
  /// Of a job that has the whole trace, once the network is idle. Throws RunError if it is in a deadlock.
  Replay result();

 private:
  static constexpr int none = Program::none;

  /// One stream of one class.
  struct Lane {
    const Program::Step* step = nullptr;
    const Program::Step* end_of_steps = nullptr;
    int rank_class = 0;
    /// The lanes that wait for one signal, or in one channel, form a list.
    int next_waiting = none;
    bool is_main = false;
    bool in_channel = false;
    /// By step, and then by clock.
    std::vector<StepTimes>* recording = nullptr;
    /// By clock. Of its last step; or, while it is in a channel, of whatever made it ready.
    boost::container::small_vector<Completion, 1> last;
  };

  struct RankClass {
    int rank = 0;
    int first_lane = 0;
    const Program* program = nullptr;
    Signals signals;
    /// The share of the members that each clock has.
    std::vector<double> shares;
    /// By load as in Program::kernel_time, and then by clock: the factor of the slowest member.
    std::vector<double> scales;
    /// By port.
    std::vector<Meeting*> meetings;
    /// By port, and then by clock.
    std::vector<Strand*> strands;
    /// The mean of the members' time outside kernels.
    Breakdown breakdown;
    /// What it runs in place of its main stream, if anything.
    const Abridged* abridged = nullptr;

    size_t clocks() const { return shares.size(); }
  };

  static Seconds& idle_time(Breakdown& breakdown, workloads::Purpose awaited);
  /// Charges the main stream's wait from `from` until a completion on another stream, for a share of the
  /// members.
  static void charge_gap(Breakdown& breakdown, Seconds from, const Completion& awaited, double share);

  bool owns(int rank) const { return rank >= first_rank_ && rank < end_rank_; }
  /// An index into `ranks_`.
  int class_of(int rank) const { return folding_.ranks.class_of[rank] - first_class_; }
  /// Its place among those of its class.
  size_t clock_of(int rank) const { return place_of_clock_[folding_.clocks().class_of[rank]]; }

  // job_classes.cpp
  void add_class(int rank);
  void add_clocks();
  void measure_scales();
  /// One class may be at both ends of a pair. A member that never uses its group is waited for all the same.
  void count_meetings();
  /// Unless its steps or its transfers are to be recorded one by one.
  void abridge_main_stream(RankClass& rank);

  // job_runner.cpp
  void start_lanes(RankClass& rank, Seconds time);
  void advance_ready_lanes();
  void advance(int index);
  /// Moves the lane's clocks on to the last of its step's signals, or else queues it for one that is missing.
  bool await_signals(int index, Lane& lane, RankClass& rank);
  void arrive(int index, Lane& lane, const RankClass& rank);
  void release_lanes(Meeting& meeting);
  /// `times` gives the step's start and end on a clock.
  template <class Times>
  void end_step(Lane& lane, RankClass& rank, bool crosses_sites, Times times);
  Arrival arrival_of(const Lane& lane) const { return {ranks_[lane.rank_class].rank, lane.step}; }

  // job_accounts.cpp
  /// SimGrid ends a deadlock as it ends anything else. Every stuck lane leads to one that is in a channel.
  void require_finished() const;
  /// That of the stream which ends last.
  const Completion& last_of(const RankClass& rank, size_t clock) const;
  /// Adds the class's kernels, and its time from the main stream's end to the step's.
  Breakdown final_breakdown(int index, Seconds step_end) const;

  const ReplaySetup& setup_;
  const Folding& folding_;
  Carrier& carrier_;
  const ReplayOptions& options_;
  int first_rank_;
  int end_rank_;
  int first_class_;
  TransferLog log_;

  Meetings meetings_;
  std::vector<RankClass> ranks_;
  /// By class of Folding::clocks.
  std::vector<size_t> place_of_clock_;
  /// By class, and then as Program::kernel_time: by how much the members' own factors are lower than those
  /// of their clocks, on average.
  std::vector<std::vector<double>> slack_;
  /// By the number of clocks.
  std::map<size_t, Signals::Pool> signal_pools_;
  /// By the index of the program.
  std::map<std::pair<int, LoneTimes>, Abridged> abridged_;
  std::vector<Lane> lanes_;
  /// Lanes that may be able to go on, in any order.
  std::vector<int> ready_;
  /// By lane.
  std::map<int, std::vector<StepTimes>> recordings_;
  size_t all_steps_ = 0;
  size_t steps_done_ = 0;
};

}  // namespace lockstep::sim
