#include "sim/whole_run/trials.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <utility>

#include "common/errors.hpp"
#include "common/text.hpp"

namespace lockstep::sim {
namespace {

constexpr std::int64_t most_incidents = 10'000'000;
constexpr double most_incidents_in_all = 1e9;
/// Trials with more incidents than this each hardly differ, so they run only until they have met
/// `most_incidents` together.
constexpr double incidents_of_long_trial = 20'000;
constexpr std::int64_t most_recorded_of_kind = 5000;
constexpr std::int64_t sampled_incidents = 20'000;
constexpr int most_sampled_trials = 2000;

std::string why_hopeless(const RunSpec& spec, const Tally& tally) {
  if (tally[Activity::Waiting] > tally.wall() / 2) {
    return fmt::format(
        "nodes break faster than they are repaired, and {} spares do not cover them. Raise failures.spares, "
        "or set failures.without_spares to shrink",
        spec.spares.value_or(0));
  }
  if (tally[Setback::GroupsDown] > tally.wall() / 2) {
    return "nearly all replica groups are down at any time. Raise failures.spares, or shorten "
           "failures.restart";
  }
  if (tally[Setback::Stall] + tally[Setback::Slowdown] > tally.wall() / 2) {
    return "the job is stalled or slowed nearly all of the time. Make those failures.causes rarer, shorter "
           "or milder";
  }
  if (tally[Setback::Corruption] > tally[Activity::LostWork]) {
    return "nearly all work is corrupted before a checkpoint holds it. Make corruption rarer, shorten "
           "checkpoint.interval, or raise checkpoint.keep";
  }
  if (tally.evictions > tally.planned_stops + tally.interruptions()) {
    return "evictions and the restarts after them leave no time to train. Lengthen failures.evict_after";
  }
  if (tally.interruptions() == 0 && tally.planned_stops == 0) {
    return "saves leave no time to train. Lengthen checkpoint.interval";
  }
  if (tally.planned_stops > tally.interruptions()) {
    return "planned stops and the restarts after them leave no time to train. Lengthen "
           "failures.maintenance.every";
  }
  const double failures = tally.interruptions();
  const Seconds down = (tally[Activity::Detection] + tally[Activity::Restart]) / failures;
  const Seconds up =
      (tally.wall() - tally[Activity::Waiting] - tally[Activity::Maintenance]) / failures - down;
  const Saving& saving = spec.saving;
  const Seconds interval = std::min(saving.interval, spec.work);
  return fmt::format(
      "the job fails after {} on average and is then down for {}, and to keep any work it must stay up for "
      "{} (reload {}, train {}, save {}). Shorten checkpoint.interval, the saves or the recovery, or make "
      "failures rarer",
      pretty(up), pretty(down), pretty(saving.read + interval + saving.write), pretty(saving.read),
      pretty(interval), pretty(saving.write));
}

void refuse_if_hopeless(const RunSpec& spec, const Trial& trial) {
  if (trial.hopeless) {
    throw RunError(fmt::format("training does not finish (under {:g}% of the time is useful work): {}",
                               100 * least_goodput, why_hopeless(spec, trial.tally)));
  }
}

/// What the whole trial would take, in times the part that has run.
double whole_over_part(const RunSpec& spec, const Trial& trial) {
  return trial.finished ? 1 : spec.work / trial.tally[Activity::Training];
}

[[noreturn]] void refuse_length(const RunSpec& spec, const Trial& trial) {
  const double scale = whole_over_part(spec, trial);
  throw InputError(fmt::format(
      "training.tokens: the run would take about {} and be interrupted {} times, which is past the limit of "
      "{}. Lower it, or make interruptions rarer",
      pretty(trial.tally.wall() * scale), abbreviated(static_cast<double>(trial.incidents) * scale),
      abbreviated(most_incidents)));
}

/// The beginning of one trial shows how many are worth starting.
int trials_to_run(const RunSpec& spec, std::uint64_t seed, int wanted) {
  const Trial trial = run_trial(spec, seed, 0, incidents_to_judge);
  refuse_if_hopeless(spec, trial);
  const double incidents = static_cast<double>(trial.incidents) * whole_over_part(spec, trial);
  if (incidents > most_incidents) {
    refuse_length(spec, trial);
  }
  if (incidents > incidents_of_long_trial) {
    return std::min(wanted, static_cast<int>(most_incidents / incidents));
  }
  if (incidents * wanted > most_incidents_in_all) {
    throw InputError(fmt::format(
        "trials: {} trials of about {} interruptions each pass the limit of {} in all. Lower it to {}",
        with_commas(wanted), with_commas(incidents), abbreviated(most_incidents_in_all),
        with_commas(std::floor(most_incidents_in_all / incidents))));
  }
  return wanted;
}

/// Each kind of event is sampled apart, so that common ones do not crowd out the rare.
std::vector<Event> events_of(const RunSpec& spec, std::uint64_t seed, int index) {
  std::map<EventKind, std::int64_t> totals;
  run_trial(spec, seed, index, most_incidents, [&](const Event& event) { ++totals[event.kind]; });
  std::map<EventKind, std::int64_t> seen;
  std::vector<Event> events;
  bool keeps = true;
  run_trial(spec, seed, index, most_incidents, [&](const Event& event) {
    // A resumption goes with the stop before it.
    if (event.kind != EventKind::Resume) {
      keeps = seen[event.kind]++ % ((totals[event.kind] - 1) / most_recorded_of_kind + 1) == 0;
    }
    if (keeps) {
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

Trials run_trials(const RunSpec& spec, std::uint64_t seed, int wanted, const Progress& progress) {
  const int count = trials_to_run(spec, seed, wanted);
  Tally total;
  std::vector<std::pair<Seconds, int>> by_length;
  Meter finished(progress, count);
  for (int index = 0; index < count; ++index) {
    const Trial trial = run_trial(spec, seed, index, most_incidents);
    if (!trial.finished) {
      refuse_if_hopeless(spec, trial);
      refuse_length(spec, trial);
    }
    total.add(trial.tally);
    by_length.emplace_back(trial.tally.wall(), index);
    finished.add();
  }
  std::sort(by_length.begin(), by_length.end());

  Trials trials;
  trials.mean.add(total, 1.0 / count);
  for (const auto& [length, index] : by_length) {
    trials.lengths.push_back(length);
  }
  trials.events = events_of(spec, seed, by_length[count / 2].second);
  return trials;
}

double sampled_goodput(const RunSpec& spec, std::uint64_t seed) {
  Tally total;
  std::int64_t incidents = 0;
  for (int index = 0; index < most_sampled_trials && incidents < sampled_incidents; ++index) {
    const Trial trial = run_trial(spec, seed, index, sampled_incidents);
    total.add(trial.tally);
    incidents += trial.incidents;
  }
  return total.wall() > Seconds{} ? std::max(0.0, total.goodput()) : 0;
}

}  // namespace lockstep::sim
