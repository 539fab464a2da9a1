#include "workloads/formats/profiler/replayable.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "common/names.hpp"
#include "common/text.hpp"
#include "workloads/formats/native/trace_names.hpp"
#include "workloads/formats/profiler/causes.hpp"
#include "workloads/formats/profiler/meetings.hpp"
#include "workloads/trace/events.hpp"

namespace lockstep::workloads::profiler {

namespace {

/// Past so many activities, each run of kernels that nothing waits for becomes one operation, to save memory.
constexpr size_t most_kept_apart = 100'000;

/// A meeting that can be simulated.
struct Appointment {
  int group = 0;
  int meeting = 0;
  /// For how long it waited for ranks that have no trace.
  Seconds lateness;
};

/// For each of Profile::ranks, by activity.
using Appointments = std::vector<std::unordered_map<int, Appointment>>;

/// Where some members have no trace, whatever a collective took beyond the fastest of its size is taken to be
/// a wait for them.
Appointments appointments_of(const Profile& profile, std::vector<ProcessGroup>& groups) {
  Appointments appointments(profile.ranks.size());
  for (int group = 0; group < std::ssize(groups); ++group) {
    std::vector<Meeting>& meetings = groups[group].meetings;
    std::erase_if(meetings, [](const Meeting& meeting) { return !meeting.bytes; });
    std::map<std::pair<CollectiveKind, Bytes>, Seconds> fastest;
    for (const Meeting& meeting : meetings) {
      Seconds& time = fastest.try_emplace({meeting.kind, *meeting.bytes}, meeting.shortest).first->second;
      time = std::min(time, meeting.shortest);
    }
    for (int index = 0; const Meeting& meeting : meetings) {
      const bool is_whole = meeting.kernels.size() == groups[group].ranks.size();
      const Appointment appointment{
          group, index++, is_whole ? Seconds{} : meeting.shortest - fastest[{meeting.kind, *meeting.bytes}]};
      for (const Attendance kernel : meeting.kernels) {
        appointments[kernel.profile][kernel.activity] = appointment;
      }
    }
  }
  return appointments;
}

/// Writes one rank's program. An operation's `after` holds positions until the end.
class ProgramWriter {
 public:
  ProgramWriter(int rank, const std::vector<ProcessGroup>& groups, NameList& streams)
      : rank_(rank), groups_(groups), streams_(streams) {}

  void write(const RankProfile& rank, const std::unordered_map<int, Appointment>& appointments,
             Seconds offset, bool merges) {
    const std::vector<int> causes = causes_of(rank);
    std::ranges::for_each(causes, [&](int cause) { position_of_.try_emplace(cause); });
    name_streams(rank, Seconds{} - offset);
    for (int index = 0; index < std::ssize(rank.activities); ++index) {
      const Activity& activity = rank.activities[index];
      const Activity* cause = causes[index] == no_cause ? nullptr : &rank.activities[causes[index]];
      std::vector<int> after =
          cause != nullptr ? std::vector{position_of_[causes[index]]} : std::vector<int>{};
      if (activity.kind == Activity::Kind::Communication) {
        const auto appointment = appointments.find(index);
        add_communication(activity, rank.names[activity.name], cause, after,
                          appointment != appointments.end() ? &appointment->second : nullptr);
      } else {
        add_kernel(activity, rank.names[activity.name], cause, after, merges);
      }
      Lane& lane = lanes_[activity.stream];
      lane.free_since = activity.end;
      if (position_of_.contains(index)) {
        position_of_[index] = lane.last;
        lane.can_extend = false;
      }
    }
  }

  /// Attends what is left of the meetings of these groups, and ends the main stream with the others.
  std::vector<Operation> finish(const std::vector<int>& own_groups) {
    std::ranges::for_each(own_groups,
                          [&](int group) { attend_until(group, groups_[group].meetings.size()); });
    Operation end{"end of the profile"};
    for (const auto& [number, lane] : lanes_) {
      if (lane.stream != main_stream) {
        end.after.push_back(lane.last);
      }
    }
    operations_.push_back(end);
    return std::move(operations_);
  }

 private:
  struct Lane {
    int stream = main_stream;
    /// As measured: when its last activity ended, and when the host launched its last collective.
    Seconds free_since;
    Seconds launched;
    /// The position of its last operation.
    int last = 0;
    bool can_extend = false;
  };

  /// The main stream is the one that computes most.
  void name_streams(const RankProfile& rank, Seconds zero) {
    std::map<int, Seconds> busy;
    for (const Activity& activity : rank.activities) {
      busy[activity.stream] += activity.kind == Activity::Kind::Compute ? activity.length() : Seconds{};
    }
    const int busiest =
        std::ranges::max_element(busy, {}, [](const auto& stream) { return stream.second; })->first;
    for (const auto& stream : busy) {
      lanes_[stream.first] = {
          stream.first == busiest ? main_stream : streams_.index_of(fmt::format("stream {}", stream.first)),
          zero, zero};
    }
  }

  int add(Operation operation) {
    operations_.push_back(std::move(operation));
    return static_cast<int>(operations_.size()) - 1;
  }

  int pause(Seconds length, int stream, std::vector<int> after, const char* name = "host") {
    return add(
        {name, Compute{Timed{.duration = length, .idle = true}}, Purpose::Compute, stream, std::move(after)});
  }

  Seconds& duration_at(int position) {
    return std::get<Timed>(std::get<Compute>(operations_[position].action).kernel).duration;
  }

  void add_kernel(const Activity& activity, const std::string& name, const Activity* cause,
                  std::vector<int> after, bool merges) {
    Lane& lane = lanes_[activity.stream];
    const Seconds gap =
        std::max(Seconds{}, activity.start - (cause != nullptr ? cause->end : lane.free_since));
    // Kernels of one stream may overlap a little, and together they take only as long as they did.
    const Seconds length = std::max(Seconds{}, activity.end - std::max(activity.start, lane.free_since));
    if (lane.can_extend && cause == nullptr) {
      duration_at(lane.last - 1) += gap;
      duration_at(lane.last) += length;
      operations_[lane.last].name = "kernels";
      return;
    }
    if (gap.value > 0 || merges) {
      pause(gap, lane.stream, std::exchange(after, {}));
    }
    lane.last = add({name, Compute{Timed{length}}, Purpose::Compute, lane.stream, std::move(after)});
    lane.can_extend = merges;
  }

  /// The host's time until the launch passes on a stream of its own, since earlier collectives do not hold it
  /// up.
  void add_communication(const Activity& activity, const std::string& name, const Activity* cause,
                         std::vector<int> after, const Appointment* appointment) {
    Lane& lane = lanes_[activity.stream];
    const Seconds ready = activity.launch < lane.free_since ? activity.launch : activity.start;
    if (const Seconds gap = ready - std::max(lane.launched, cause != nullptr ? cause->end : lane.launched);
        gap.value > 0) {
      after = {pause(gap, streams_.index_of(fmt::format("launches of stream {}", activity.stream)), after)};
      lane.launched = ready;
    }
    lane.can_extend = false;
    if (appointment == nullptr) {
      lane.last =
          add({name, Compute{Timed{activity.length()}}, Purpose::OtherComm, lane.stream, std::move(after)});
      return;
    }
    attend_until(appointment->group, appointment->meeting);
    if (appointment->lateness.value > 0) {
      add({"absent ranks", Compute{Timed{appointment->lateness}}, Purpose::OtherComm, lane.stream,
           std::exchange(after, {})});
    }
    lane.last = attend(appointment->group, lane.stream, std::move(after));
  }

  int attend(int group, int stream, std::vector<int> after) {
    const Meeting& meeting = groups_[group].meetings[attended_[group]++];
    Operation operation{name_of(meeting.kind), Collective{meeting.kind, group, *meeting.bytes},
                        Purpose::OtherComm, stream, std::move(after)};
    if (groups_[group].is_pair && groups_[group].ranks.front() == rank_) {
      operation.name = "send";
      operation.action = Send{group, *meeting.bytes};
    } else if (groups_[group].is_pair) {
      operation.name = "receive";
      operation.action = Receive{group, *meeting.bytes};
    }
    return add(std::move(operation));
  }

  /// The rank is always ready for the collectives of which it has no record.
  void attend_until(int group, size_t meeting) {
    while (attended_[group] < meeting) {
      attend(group, streams_.index_of(fmt::format("unrecorded, group {}", group + 1)), {});
    }
  }

  int rank_;
  const std::vector<ProcessGroup>& groups_;
  NameList& streams_;
  std::vector<Operation> operations_;
  /// By the profile's stream.
  std::map<int, Lane> lanes_;
  /// Of the activities that others wait for.
  std::unordered_map<int, int> position_of_;
  /// By group.
  std::map<int, size_t> attended_;
};

void warn_of_gaps(const Profile& profile, const std::vector<ProcessGroup>& groups,
                  const Appointments& appointments, Warnings& warnings) {
  double kept = 0;
  for (size_t index = 0; index < profile.ranks.size(); ++index) {
    kept += static_cast<double>(
        std::ranges::count(profile.ranks[index].activities, Activity::Kind::Communication, &Activity::kind) -
        std::ssize(appointments[index]));
  }
  if (kept > 0) {
    warnings.push_back(fmt::format(
        "{} NCCL kernels keep their measured times, since the profile does not give their collective, size "
        "or "
        "peers. record_shapes=True records sizes, but sends that are batched never name their peers",
        with_commas(kept)));
  }
  if (std::ranges::any_of(
          groups, [](const ProcessGroup& group) { return group.is_assumed && !group.meetings.empty(); })) {
    warnings.emplace_back(
        "the profile does not name the groups of its collectives, so they are taken to run over all ranks");
  }
  if (std::ssize(profile.ranks) < profile.world_size) {
    warnings.push_back(fmt::format(
        "the profile has {} of {} ranks. The others do what a recorded rank of the same groups does, or else "
        "only join its collectives. A collective keeps the time by which it was slower than the fastest "
        "of its size, as a wait for them. If even the fastest waited, the replay is too short",
        with_commas(static_cast<double>(profile.ranks.size())), with_commas(profile.world_size)));
  }
}

}  // namespace

Replayable replayable(const Profile& profile) {
  std::vector<ProcessGroup> groups = process_groups(profile);
  const std::vector<Seconds> offsets = clock_offsets(profile, groups);
  const Appointments appointments = appointments_of(profile, groups);
  Replayable result;
  Trace& trace = result.trace;
  std::vector<std::vector<int>> groups_of_rank(profile.world_size);
  for (int group = 0; group < std::ssize(groups); ++group) {
    trace.communicators.push_back(
        {fmt::format("group {}", group + 1), groups[group].is_pair, {groups[group].ranks}});
    std::ranges::for_each(groups[group].ranks, [&](int rank) { groups_of_rank[rank].push_back(group); });
  }
  NameList streams("stream");
  streams.add(trace.streams[main_stream]);
  const auto add_program = [&](ProgramWriter& writer, int rank) {
    trace.blocks.push_back({fmt::format("program of rank {}", rank), writer.finish(groups_of_rank[rank])});
    add_events(trace.blocks.back().operations, trace);
    return static_cast<int>(trace.blocks.size()) - 1;
  };

  size_t activities = 0;
  std::ranges::for_each(profile.ranks,
                        [&](const RankProfile& rank) { activities += rank.activities.size(); });
  trace.program_of_rank.assign(profile.world_size, -1);
  std::map<std::vector<int>, int> program_with_groups;
  for (size_t index = 0; const RankProfile& rank : profile.ranks) {
    ProgramWriter writer(rank.rank, groups, streams);
    writer.write(rank, appointments[index], offsets[index], activities > most_kept_apart);
    trace.program_of_rank[rank.rank] = add_program(writer, rank.rank);
    // The two ranks of a pair do different things.
    if (std::ranges::none_of(groups_of_rank[rank.rank], [&](int group) { return groups[group].is_pair; })) {
      program_with_groups.try_emplace(groups_of_rank[rank.rank], trace.program_of_rank[rank.rank]);
    }
    result.measured = std::max(result.measured, rank.span().end + offsets[index++]);
  }
  for (int rank = 0; rank < profile.world_size; ++rank) {
    if (trace.program_of_rank[rank] >= 0) {
      continue;
    }
    if (!program_with_groups.contains(groups_of_rank[rank])) {
      ProgramWriter writer(rank, groups, streams);
      program_with_groups[groups_of_rank[rank]] = add_program(writer, rank);
    }
    trace.program_of_rank[rank] = program_with_groups[groups_of_rank[rank]];
  }
  trace.streams = streams.all();
  check(trace);
  warn_of_gaps(profile, groups, appointments, result.warnings);
  return result;
}

}  // namespace lockstep::workloads::profiler
