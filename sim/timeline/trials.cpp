#include "sim/timeline/trials.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "common/errors.hpp"
#include "common/text.hpp"

namespace lockstep::sim {
namespace {

/// Over all trials: about a minute of CPU time.
constexpr std::int64_t most_incidents = 1'000'000'000;
constexpr double most_recorded_stops = 5000;
constexpr std::int64_t sampled_incidents = 20'000;
constexpr int most_sampled_trials = 2000;

std::string why_hopeless(const Job& job, const Tally& tally) {
  if (tally[Activity::Waiting] > tally.wall() / 2) {
    return fmt::format(
        "nodes break faster than they are repaired, and {} spares do not cover them. Raise failures.spares, "
        "or set failures.without_spares to shrink",
        job.spares.value_or(0));
  }
  if (tally.planned_stops > tally.interruptions()) {
    return "planned stops and the restarts after them leave no time to train. Lengthen "
           "failures.maintenance.every";
  }
  const double failures = tally.interruptions();
  const Seconds down = (tally[Activity::Detection] + tally[Activity::Restart]) / failures;
  const Seconds up =
      (tally.wall() - tally[Activity::Waiting] - tally[Activity::Maintenance]) / failures - down;
  const Saving& saving = job.saving;
  const Seconds interval = std::min(saving.interval, job.work);
  return fmt::format(
      "the job fails after {} on average and is then down for {}, and to keep any work it must stay up for "
      "{} (reload {}, train {}, save {}). Shorten checkpoint.interval, the saves or the recovery, or make "
      "failures rarer",
      pretty(up), pretty(down), pretty(saving.read + interval + saving.write), pretty(saving.read),
      pretty(interval), pretty(saving.write));
}

void refuse_if_hopeless(const Job& job, const Trial& trial) {
  if (trial.hopeless) {
    throw RunError(fmt::format("training does not finish (under {:g}% of the time is useful work): {}",
                               100 * least_goodput, why_hopeless(job, trial.tally)));
  }
}

[[noreturn]] void refuse_size(double incidents_per_trial, int count) {
  throw InputError(fmt::format(
      "trials: {} trials of about {} interruptions each pass the limit of {} in all. Lower trials or "
      "training.tokens",
      with_commas(count), abbreviated(incidents_per_trial), abbreviated(most_incidents)));
}

/// The beginning of one trial shows whether the rest are worth starting.
void try_out(const Job& job, std::uint64_t seed, int count) {
  const Trial trial = run_trial(job, seed, 0, incidents_to_judge);
  refuse_if_hopeless(job, trial);
  const double incidents =
      static_cast<double>(trial.incidents) * (job.work / trial.tally[Activity::Training]);
  if (incidents * count > most_incidents) {
    refuse_size(incidents, count);
  }
}

std::vector<Event> events_of(const Job& job, std::uint64_t seed, int index, const Tally& mean) {
  const double stops = mean.interruptions() + mean.planned_stops;
  const auto stride = static_cast<std::int64_t>(stops / most_recorded_stops) + 1;
  std::int64_t stop = 0;
  std::vector<Event> events;
  run_trial(job, seed, index, most_incidents, [&](const Event& event) {
    const bool bounds_run = event.kind == EventKind::Start || event.kind == EventKind::Finish;
    if (!bounds_run && event.kind != EventKind::Resume) {
      ++stop;
    }
    if (bounds_run || stop % stride == 0) {
      events.push_back(event);
    }
  });
  return events;
}

}  // namespace

Seconds Trials::quantile(double share) const {
  const double position = share * static_cast<double>(lengths.size() - 1);
  const Seconds below = lengths[static_cast<size_t>(position)];
  const Seconds above = lengths[static_cast<size_t>(std::ceil(position))];
  return below + (above - below) * (position - std::floor(position));
}

double Trials::share_within(Seconds limit) const {
  const auto within = std::upper_bound(lengths.begin(), lengths.end(), limit) - lengths.begin();
  return static_cast<double>(within) / static_cast<double>(lengths.size());
}

Trials run_trials(const Job& job, std::uint64_t seed, int count,
                  const std::function<void(double)>& progress) {
  try_out(job, seed, count);
  Tally total;
  std::vector<std::pair<Seconds, int>> by_length;
  for (int index = 0; index < count; ++index) {
    const Trial trial = run_trial(job, seed, index, most_incidents);
    if (!trial.finished) {
      refuse_if_hopeless(job, trial);
      refuse_size(static_cast<double>(trial.incidents), count);
    }
    total.add(trial.tally);
    by_length.emplace_back(trial.tally.wall(), index);
    if (progress) {
      progress(static_cast<double>(index + 1) / count);
    }
  }
  std::sort(by_length.begin(), by_length.end());

  Trials trials;
  trials.mean.add(total, 1.0 / count);
  for (const auto& [length, index] : by_length) {
    trials.lengths.push_back(length);
  }
  trials.events = events_of(job, seed, by_length[count / 2].second, trials.mean);
  return trials;
}

double sampled_goodput(const Job& job, std::uint64_t seed) {
  Tally total;
  std::int64_t incidents = 0;
  for (int index = 0; index < most_sampled_trials && incidents < sampled_incidents; ++index) {
    const Trial trial = run_trial(job, seed, index, sampled_incidents);
    total.add(trial.tally);
    incidents += trial.incidents;
  }
  return total.wall() > Seconds{} ? std::max(0.0, total.goodput()) : 0;
}

}  // namespace lockstep::sim
