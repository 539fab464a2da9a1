#include "workloads/formats/profiler/profile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <unordered_map>

#include "common/input/files.hpp"
#include "common/text.hpp"
#include "workloads/formats/profiler/calls.hpp"

namespace lockstep::workloads::profiler {

namespace {

namespace fs = std::filesystem;

bool has_part(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Gathers one file's events, which come in any order.
class RankReader {
 public:
  /// `records` counts those of all files.
  RankReader(const std::string& file, double& records) : records_(records) { profile_.file = file; }

  void add(const Event& event) {
    if (event.phase != "X") {
      return;
    }
    // In older releases the categories were "Kernel", "Memcpy", "Memset", "Runtime" and "Operator".
    const std::string category = lower_case(event.category);
    if (category == "kernel") {
      const std::string name = lower_case(event.name.substr(0, event.name.find('(')));
      add_activity(event, has_part(name, "nccl") || has_part(name, "rccl") ? Activity::Kind::Communication
                                                                           : Activity::Kind::Compute);
    } else if (category.ends_with("memcpy") || category.ends_with("memset")) {
      add_activity(event, Activity::Kind::Copy);
    } else if (category.ends_with("runtime") || category == "cuda_driver") {
      add_host_call(event);
    } else if (category != "gpu_user_annotation" && event.name.starts_with("ProfilerStep#")) {
      profile_.steps.push_back(interval_of(event));
    } else if (category != "gpu_user_annotation" && event.name.starts_with("nccl:") &&
               std::isfinite(event.thread)) {
      annotations_[event.thread].push_back({interval_of(event), index_of(description_in(event))});
    }
  }

  RankProfile finish(const Heading& heading) {
    if (profile_.activities.empty()) {
      throw InputError(fmt::format(
          "{}: {}", profile_.file,
          heading.has_events
              ? "the trace has no GPU kernel; profile with ProfilerActivity.CUDA, over at least one step"
              : "this JSON has no traceEvents, so it is no trace of the PyTorch profiler"));
    }
    profile_.rank = whole(heading.rank.value_or(rank_in_name()));
    profile_.world_size = std::max(profile_.rank + 1, whole(heading.world_size.value_or(0)));
    profile_.gpu = decode_text(heading.gpu);
    profile_.epoch_s = (heading.base_time_ns / 1e3L + first_us_.value_or(0)) / 1e6;
    link_launches();
    find_backlog();
    profile_.calls.resize(descriptions_.size());
    for (const auto& [description, index] : descriptions_) {
      profile_.calls[index] = call_of(description, heading, profile_.rank, profile_.world_size);
    }
    std::vector<std::uint16_t> ordinals(streams_.size());
    for (std::uint16_t next = 0; const auto& stream : streams_) {
      ordinals[stream.second] = next++;
    }
    std::ranges::for_each(profile_.activities,
                          [&](Activity& activity) { activity.stream = ordinals[activity.stream]; });
    std::ranges::sort(profile_.activities, {}, [](const Activity& activity) {
      return std::tuple(activity.start, activity.end, activity.stream);
    });
    std::ranges::sort(profile_.syncs, {}, &Interval::start);
    return std::move(profile_);
  }

 private:
  struct Launch {
    double correlation = 0;
    Seconds time;
    double thread = 0;
  };

  struct Annotation : Interval {
    int description = 0;
  };

  Interval interval_of(const Event& event) {
    // A century, in microseconds.
    constexpr double latest = 3.2e15;
    if (!(event.start_us >= 0 && event.start_us < latest && event.duration_us >= 0 &&
          event.duration_us < latest)) {
      throw InputError(fmt::format("the event {} lacks a usable ts or dur", quote(event.name)));
    }
    if (++records_ > most_records) {
      throw InputError(
          fmt::format("the profile goes past the limit of {} kernels and launches; give fewer ranks or steps",
                      abbreviated(most_records)));
    }
    first_us_ = first_us_.value_or(*event.start_us);
    const double start_us = *event.start_us - *first_us_;
    return {start_us * microsecond, (start_us + event.duration_us) * microsecond};
  }

  int index_of(const Description& description) {
    return descriptions_.try_emplace(description, static_cast<int>(descriptions_.size())).first->second;
  }

  int name_of(const std::string& full) {
    // Kernels' names can be C++ signatures of several kilobytes. Past so many names, the rest share one.
    constexpr size_t longest = 120;
    constexpr size_t most_names = 100'000;
    const std::string name = names_.size() < most_names ? full.substr(0, longest) : "kernel";
    const auto [known, is_new] = names_.try_emplace(name, static_cast<int>(names_.size()));
    if (is_new) {
      profile_.names.push_back(decode_text(name));
    }
    return known->second;
  }

  void add_activity(const Event& event, Activity::Kind kind) {
    constexpr size_t most_streams = 4096;
    const Interval interval = interval_of(event);
    const std::pair stream(event.device, event.stream.value_or(event.thread));
    if (!std::isfinite(stream.first + stream.second) ||
        streams_.try_emplace(stream, streams_.size()).first->second == most_streams) {
      throw InputError(
          fmt::format("the trace has more than {} streams, or one without a number", most_streams));
    }
    const int call = kind == Activity::Kind::Communication ? index_of(description_in(event)) : -1;
    profile_.activities.push_back(
        {interval, interval.start, name_of(event.name), call, streams_[stream], kind});
    correlations_.push_back(event.correlation.value_or(-1));
  }

  void add_host_call(const Event& event) {
    // A copy to the host blocks too.
    if (has_part(event.name, "Synchronize") || has_part(event.name, "Memcpy")) {
      profile_.syncs.push_back(interval_of(event));
    }
    // Some releases of the profiler call the newer launches "INVALID".
    const bool launches =
        has_part(event.name, "Launch") || has_part(event.name, "Mem") || event.name == "INVALID";
    if (launches && event.correlation >= 0) {
      launches_.push_back({*event.correlation, interval_of(event).start, event.thread});
    }
  }

  void link_launches() {
    std::ranges::sort(launches_, {}, &Launch::correlation);
    std::vector<bool> has_size(descriptions_.size());
    for (const auto& [description, index] : descriptions_) {
      has_size[index] = description.input.has_value();
    }
    std::ranges::for_each(
        annotations_, [](auto& of_thread) { std::ranges::sort(of_thread.second, {}, &Annotation::start); });
    for (size_t index = 0; index < correlations_.size(); ++index) {
      const auto launch = std::ranges::lower_bound(launches_, correlations_[index], {}, &Launch::correlation);
      if (launch == launches_.end() || launch->correlation != correlations_[index]) {
        continue;
      }
      Activity& activity = profile_.activities[index];
      activity.launch = std::min(launch->time, activity.start);
      if (activity.call >= 0 && !has_size[activity.call]) {
        const std::vector<Annotation>& around = annotations_[launch->thread];
        const auto after = std::ranges::upper_bound(around, launch->time, {}, &Annotation::start);
        activity.call = after != around.begin() && (after - 1)->end >= launch->time ? (after - 1)->description
                                                                                    : activity.call;
      }
    }
  }

  /// The runtime numbers its calls in order, so a number below all recorded launches is that of an earlier
  /// one.
  void find_backlog() {
    for (size_t index = 0; index < correlations_.size() && !launches_.empty(); ++index) {
      if (correlations_[index] >= 0 && correlations_[index] < launches_.front().correlation) {
        profile_.backlog_end = std::max(profile_.backlog_end, std::optional(profile_.activities[index].end));
      }
    }
  }

  /// As in "rank3_trace.json" or "worker3.pt.trace.json".
  double rank_in_name() const {
    const std::string name = lower_case(fs::path(profile_.file).filename().string());
    const size_t word = std::min(name.find("rank"), name.find("worker"));
    const size_t digits = name.find_first_of("0123456789", word);
    return digits == std::string::npos
               ? 0
               : parse_number(name.substr(digits, name.find_first_not_of("0123456789", digits) - digits))
                     .value_or(0);
  }

  int whole(double number) const {
    if (!(number >= 0 && number <= limits::gpus)) {
      throw InputError(fmt::format("{}: its rank or its world size is not from 0 to {}", profile_.file,
                                   with_commas(limits::gpus)));
    }
    return static_cast<int>(number);
  }

  double& records_;
  RankProfile profile_;
  std::optional<double> first_us_;
  /// For each activity, the number that ties it to its launch.
  std::deque<double> correlations_;
  std::deque<Launch> launches_;
  /// By thread.
  std::map<double, std::vector<Annotation>> annotations_;
  std::map<Description, int> descriptions_;
  std::unordered_map<std::string, int> names_;
  /// By device and number.
  std::map<std::pair<double, double>, std::uint16_t> streams_;
};

bool is_profile_file(const fs::path& path) {
  std::error_code absent;
  const std::string head = fs::is_regular_file(path, absent) ? decode_text(head_of(path)) : "";
  return has_part(head, "\"traceEvents\"") || has_part(head, "\"deviceProperties\"") ||
         has_part(head, "\"distributedInfo\"");
}

std::vector<std::string> profile_files(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    if (has_part(lower_case(entry.path().filename().string()), ".json") && is_profile_file(entry.path())) {
      files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

Interval RankProfile::span() const {
  return {activities.front().start, std::ranges::max(activities, {}, &Activity::end).end};
}

bool holds_profile(const std::string& path) {
  return is_profile_file(path) || !profile_files(path).empty();
}

Profile read_profile(const std::string& path, const Progress& progress) {
  std::error_code absent;
  const std::vector<std::string> files =
      fs::is_directory(path, absent) ? profile_files(path) : std::vector{path};
  if (files.empty()) {
    throw InputError(fmt::format(
        "{}: the folder has no trace of the PyTorch profiler, such as rank0.json or rank0.json.gz", path));
  }
  Profile profile;
  double records = 0;
  for (const std::string& file : files) {
    RankReader reader(file, records);
    const Progress within_all = nth_portion_of(progress, profile.ranks.size(), files.size());
    profile.ranks.push_back(reader.finish(read_events(
        file, [&](const Event& event) { reader.add(event); }, within_all)));
    profile.world_size = std::max(profile.world_size, profile.ranks.back().world_size);
  }
  std::ranges::stable_sort(profile.ranks, {}, &RankProfile::rank);
  if (const auto twice = std::ranges::adjacent_find(profile.ranks, {}, &RankProfile::rank);
      twice != profile.ranks.end()) {
    throw InputError(fmt::format(
        "{} and {} are both of rank {}; keep the traces of one profiled period in a folder of their own",
        twice->file, (twice + 1)->file, twice->rank));
  }
  return profile;
}

}  // namespace lockstep::workloads::profiler
