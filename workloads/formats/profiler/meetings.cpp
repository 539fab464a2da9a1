#include "workloads/formats/profiler/meetings.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

namespace lockstep::workloads::profiler {

namespace {

/// For each recorded rank of a group, its kernels in their order.
using Sequences = std::map<int, std::vector<Attendance>>;

class Matcher {
 public:
  explicit Matcher(const Profile& profile) : profile_(profile) {}

  std::vector<Meeting> match(const Sequences& sequences) const {
    const std::vector<Attendance>& first = sequences.begin()->second;
    const auto are_alike = [&](Attendance a, Attendance b) { return could_be_one(a, b); };
    if (!std::ranges::all_of(sequences, [&](const auto& other) {
          return std::ranges::equal(first, other.second, are_alike);
        })) {
      return match_by_time(sequences);
    }
    std::vector<Meeting> meetings(first.size());
    for (const auto& sequence : sequences) {
      for (size_t index = 0; index < first.size(); ++index) {
        join(meetings[index], sequence.second[index]);
      }
    }
    return meetings;
  }

 private:
  const Activity& activity_of(Attendance kernel) const {
    return profile_.ranks[kernel.profile].activities[kernel.activity];
  }
  const Call& call_in(Attendance kernel) const {
    return profile_.ranks[kernel.profile].calls[activity_of(kernel).call];
  }

  /// On the hosts' own clocks.
  Interval dates_of(Attendance kernel) const {
    const Seconds epoch{
        static_cast<double>(profile_.ranks[kernel.profile].epoch_s - profile_.ranks.front().epoch_s)};
    return {activity_of(kernel).start + epoch, activity_of(kernel).end + epoch};
  }

  /// Only in an all-to-all may ranks differ in size.
  bool could_be_one(Attendance a, Attendance b) const {
    return call_in(a).kind == call_in(b).kind &&
           (call_in(a).bytes == call_in(b).bytes || call_in(a).kind == CollectiveKind::AllToAll);
  }

  void join(Meeting& meeting, Attendance kernel) const {
    if (meeting.kernels.empty() || activity_of(kernel).length() < meeting.shortest) {
      meeting.shortest = activity_of(kernel).length();
      meeting.last_to_come = kernel.profile;
    }
    meeting.kind = *call_in(kernel).kind;
    meeting.bytes = std::max(meeting.bytes, call_in(kernel).bytes);
    meeting.kernels.push_back(kernel);
  }

  /// Takes the kernel that ends first, with the next one of each other rank if that had started by then.
  std::vector<Meeting> match_by_time(const Sequences& sequences) const {
    std::vector<std::span<const Attendance>> rests;
    for (const auto& sequence : sequences) {
      rests.emplace_back(sequence.second);
    }
    std::vector<Meeting> meetings;
    while (!rests.empty()) {
      const Attendance first =
          std::ranges::min(rests, {}, [&](const auto& rest) { return dates_of(rest.front()).end; }).front();
      Meeting& meeting = meetings.emplace_back();
      for (std::span<const Attendance>& rest : rests) {
        if (could_be_one(first, rest.front()) && dates_of(rest.front()).start <= dates_of(first).end) {
          join(meeting, rest.front());
          rest = rest.subspan(1);
        }
      }
      std::erase_if(rests, [](const auto& rest) { return rest.empty(); });
    }
    return meetings;
  }

  const Profile& profile_;
};

}  // namespace

std::vector<ProcessGroup> process_groups(const Profile& profile) {
  // Groups without a name are told apart by their streams, of which PyTorch gives each one.
  using Identity = std::tuple<std::vector<int>, std::string, int, bool>;
  std::map<Identity, Sequences> sequences;
  for (int index = 0; index < std::ssize(profile.ranks); ++index) {
    const RankProfile& rank = profile.ranks[index];
    std::map<std::pair<int, int>, std::vector<Attendance>*> of_call;
    std::map<int, int> turn_of_stream;
    for (int position = 0; position < std::ssize(rank.activities); ++position) {
      const Activity& activity = rank.activities[position];
      const Call* call = activity.call >= 0 ? &rank.calls[activity.call] : nullptr;
      if (call == nullptr || !call->kind || call->ranks.size() < 2) {
        continue;
      }
      std::vector<Attendance>*& sequence = of_call[{activity.call, activity.stream}];
      if (sequence == nullptr) {
        const int turn =
            call->group.empty()
                ? turn_of_stream.try_emplace(activity.stream, turn_of_stream.size()).first->second
                : 0;
        sequence = &sequences[{call->ranks, call->group, turn, call->is_send}][index];
      }
      sequence->push_back({index, position});
    }
  }
  std::vector<ProcessGroup> groups;
  for (const auto& [identity, of_ranks] : sequences) {
    const auto& [ranks, name, turn, is_pair] = identity;
    groups.push_back({ranks, name.empty() && !is_pair, Matcher(profile).match(of_ranks), is_pair});
  }
  return groups;
}

std::vector<Seconds> clock_offsets(const Profile& profile, const std::vector<ProcessGroup>& groups) {
  const auto end_of = [&](Attendance kernel) {
    return profile.ranks[kernel.profile].activities[kernel.activity].end;
  };
  // For each rank: by how much an earlier rank's clock is ahead of its own, at each collective that they
  // share.
  std::vector<std::map<int, std::vector<Seconds>>> leads(profile.ranks.size());
  for (const ProcessGroup& group : groups) {
    for (const Meeting& meeting : group.meetings) {
      for (const Attendance kernel : std::span(meeting.kernels).subspan(1)) {
        leads[kernel.profile][meeting.kernels.front().profile].push_back(end_of(meeting.kernels.front()) -
                                                                         end_of(kernel));
      }
    }
  }
  std::vector<Seconds> offsets;
  std::vector<Seconds> starts;
  for (const RankProfile& rank : profile.ranks) {
    auto& own = leads[offsets.size()];
    const Interval span = rank.span();
    const Interval first = profile.ranks.front().span();
    Seconds offset{static_cast<double>(rank.epoch_s - profile.ranks.front().epoch_s)};
    if (!own.empty()) {
      auto& [other, samples] = *own.begin();
      std::ranges::sort(samples);
      offset = offsets[other] + samples[samples.size() / 2];
    } else if (span.start + offset > first.end || span.end + offset < first.start) {
      offset = first.start - span.start;  // The clocks cannot both be right.
    }
    offsets.push_back(offset);
    starts.push_back(span.start + offset);
  }
  const Seconds zero = std::ranges::min(starts);
  std::ranges::for_each(offsets, [&](Seconds& offset) { offset = offset - zero; });
  return offsets;
}

}  // namespace lockstep::workloads::profiler
