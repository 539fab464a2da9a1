// Runs one rank of each of a job's classes through its program, for one step or for step after step.
//
// A kernel's time depends on nothing that happens later, so a stream runs ahead of SimGrid's clock, adding up
// times, until it needs a transfer that has yet to end. Only transfers that can meet others become events.
#pragma once

#include <map>
#include <vector>

#include "sim/replay/abridging.hpp"
#include "sim/replay/deadlocks.hpp"
#include "sim/replay/folded_network.hpp"
#include "sim/replay/recording.hpp"
#include "sim/replay/signals.hpp"
#include "workloads/trace/merging.hpp"

namespace lockstep::sim {

/// Its parts point at each other, so it must not move.
class JobRunner {
 public:
  JobRunner(const ReplaySetup& setup, const Folding& folding, FoldedNetwork& network,
            const ReplayOptions& options, const workloads::TracePart& job);

  /// One step of a job that has the network to itself.
  Replay run();

  /// It gives up any step that is under way, which must have no transfer left in the network.
  void start_step(Seconds time);
  /// The network's listener, for the job's own channels.
  void end_transfer(int channel, Seconds end);

  // These are about the latest step.
  bool has_finished() const { return steps_done_ == all_steps_; }

  Seconds end() const;
  Breakdown breakdown() const;
  /// Of the job's recorded ranks.
  std::vector<Span> spans() const;

 private:
  static constexpr int none = Program::none;

  /// The end of a step, with what is needed to explain the main stream's wait for it.
  struct Completion {
    Seconds end;
    /// For how long before `end` the rank's side streams were at work on it, rather than waiting for peers.
    Seconds busy;
    workloads::Purpose purpose{};
    bool crosses_sites = false;
  };

  /// One stream of one replayed rank.
  struct Lane {
    const Program::Step* step = nullptr;
    const Program::Step* end_of_steps = nullptr;
    /// Of its last step; or, while it is in a channel, of whatever made it ready.
    Completion last;
    int rank_class = 0;
    bool is_main = false;
    bool in_channel = false;
    /// The lanes that wait for one signal, or in one channel, form a list.
    int next_waiting = none;
    std::vector<StepTimes>* recording = nullptr;
  };

  /// The factors on the kernels of one load, over the members of a class.
  struct Scale {
    /// The class runs at this one.
    double slowest = 0;
    /// By how much the members' own are lower, on average.
    double slack = 0;
  };

  struct RankClass {
    int rank = 0;
    const Program* program = nullptr;
    int first_lane = 0;
    Signals signals;
    /// The class of channels behind each port.
    std::vector<int> channels;
    /// Indexed as Program::kernel_time.
    std::vector<Scale> scales;
    Breakdown breakdown;
    /// What it runs in place of its main stream, if anything.
    const Abridged* abridged = nullptr;
  };

  /// A class of channels, gathering its members for the next transfer.
  struct Meeting {
    int expected = 0;
    bool crosses_sites = false;
    int arrived = 0;
    int first_waiting = none;
    Seconds start;
  };

  static Seconds& idle_time(Breakdown& breakdown, workloads::Purpose awaited);
  /// Charges the main stream's wait from `from` until a completion on another stream.
  static void charge_gap(Breakdown& breakdown, Seconds from, const Completion& awaited);

  bool owns(int rank) const { return rank >= first_rank_ && rank < end_rank_; }
  /// An index into `ranks_`.
  int class_of(int rank) const { return folding_.ranks.class_of[rank] - first_class_; }

  void add_rank(int rank);
  void measure_scales();
  /// One class may be at both ends of a pair. A member that never uses its group is waited for all the same.
  void count_meetings();
  /// Unless its steps or its transfers are to be recorded one by one.
  void abridge_main_stream(RankClass& rank);
  void start_lanes(RankClass& rank, Seconds time);
  void advance_ready_lanes();
  void advance(int index);
  /// Moves the lane's time on to the last of its step's signals, or else queues it for one that is missing.
  bool await_signals(int index, RankClass& rank);
  /// Returns whether the lane can go straight on, which it can if it has no one to meet or to contend with.
  bool transfer(int index, int channel);
  void join(int index, Meeting& meeting);
  void arrive(int index, int channel);
  void release_lanes(int channel, Seconds end);
  void end_communication(Lane& lane, Seconds start, Seconds end, bool crosses_sites);
  void end_step(Lane& lane, Seconds start, Seconds end, bool crosses_sites = false);
  Arrival arrival_of(const Lane& lane) const { return {ranks_[lane.rank_class].rank, lane.step}; }

  /// SimGrid ends a deadlock as it ends anything else. Every stuck lane leads to one that is in a channel.
  void require_finished() const;
  /// Adds the rank's kernels, and its time from the main stream's end to the step's.
  Breakdown final_breakdown(const RankClass& rank, Seconds step_end) const;
  Replay result() const;

  const ReplaySetup& setup_;
  const Folding& folding_;
  FoldedNetwork& network_;
  const ReplayOptions& options_;
  int first_rank_;
  int end_rank_;
  int first_class_;
  TransferLog log_;

  Signals::Pool signal_pool_;
  std::vector<RankClass> ranks_;
  /// By the index of the program.
  std::map<std::pair<int, LoneTimes>, Abridged> abridged_;
  std::vector<Lane> lanes_;
  std::vector<Meeting> meetings_;
  /// Lanes that may be able to go on, in any order.
  std::vector<int> ready_;
  /// By lane.
  std::map<int, std::vector<StepTimes>> recordings_;
  size_t all_steps_ = 0;
  size_t steps_done_ = 0;
};

}  // namespace lockstep::sim
