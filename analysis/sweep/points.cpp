#include "analysis/sweep/points.hpp"

#include <nlohmann/json.hpp>

#include "analysis/run.hpp"
#include "analysis/sweep/fingerprint.hpp"
#include "common/errors.hpp"
#include "common/input/files.hpp"
#include "common/pace.hpp"

namespace lockstep::analysis {
namespace {

/// The "point" object of a point's file.
Json heading(const Sweep& sweep, size_t point, const std::string& status) {
  return {{"index", point}, {"values", to_json(sweep.values_at(point))}, {"status", status}};
}

std::string simulate_point(const Sweep& sweep, size_t point, const PointWork& work,
                           const Progress& progress) {
  // Taken first: if a file changes during the run, the result then counts as out of date.
  const std::string inputs = work.fingerprint(point);
  Json result = work.result(point, progress);
  result["point"] = heading(sweep, point, status_ok);
  result["point"]["fingerprint"] = inputs;
  return json_text(result);
}

bool is_up_to_date(const Sweep& sweep, const StudyFolder& folder, size_t point, const PointWork& work) {
  try {
    const Json saved = read_json(folder.path_of(StudyFolder::point_file(point)));
    const Json::json_pointer key("/point/fingerprint");
    return saved.contains(key) && saved["point"].value("values", Json()) == to_json(sweep.values_at(point)) &&
           saved[key] == work.fingerprint(point);
  } catch (const InputError&) {
    // The file is damaged, or the point is no longer possible.
    return false;
  }
}

}  // namespace

PointWork run_work(const Sweep& sweep) {
  return {[&sweep](size_t point) { return fingerprint(resolve(sweep.source_at(point))); },
          [&sweep](size_t point, const Progress& progress) {
            return to_json(run(resolve(sweep.source_at(point)), {.progress = as_one_part(progress)}));
          }};
}

std::vector<size_t> pending_points(const Sweep& sweep, const StudyFolder& folder, Part part) {
  return pending_points(sweep, folder, part, run_work(sweep));
}

std::vector<size_t> pending_points(const Sweep& sweep, const StudyFolder& folder, Part part,
                                   const PointWork& work, const Progress& progress) {
  std::vector<size_t> pending;
  Meter checked(progress, sweep.size());
  for (size_t point = part.index; point < sweep.size(); point += part.count) {
    if (!folder.has(StudyFolder::point_file(point)) || !is_up_to_date(sweep, folder, point, work)) {
      if (pending.empty()) {
        folder.remove(StudyFolder::table_file);
      }
      folder.remove(StudyFolder::point_file(point));
      pending.push_back(point);
    }
    checked.add(part.count);
  }
  return pending;
}

void simulate_points(const Sweep& sweep, const StudyFolder& folder, const std::vector<size_t>& points,
                     const PoolOptions& options, const Progress& progress) {
  simulate_points(sweep, folder, points, options, progress, run_work(sweep));
}

void simulate_points(const Sweep& sweep, const StudyFolder& folder, const std::vector<size_t>& points,
                     const PoolOptions& options, const Progress& progress, const PointWork& work) {
  program_fingerprint();  // Once here, instead of in every child.
  const auto simulate = [&](size_t task, const Progress& of_point) {
    return simulate_point(sweep, points[task], work, of_point);
  };
  const auto save = [&](size_t task, TaskOutcome outcome) {
    if (outcome.ending != TaskOutcome::Ending::Done) {
      outcome.text = json_text(
          {{"format_version", format_version}, {"point", heading(sweep, points[task], status_of(outcome))}});
    }
    write_file(folder.path_of(StudyFolder::point_file(points[task])), outcome.text);
    return true;
  };
  run_in_children(points.size(), simulate, save, options, progress);
}

ResultsTable gather_points(const Sweep& sweep, const StudyFolder& folder, const std::string& missing_status,
                           const Progress& progress) {
  ResultsTable table;
  Meter gathered(progress, sweep.size());
  for (size_t point = 0; point < sweep.size(); ++point) {
    const std::string file = StudyFolder::point_file(point);
    const Json saved = folder.has(file) ? read_json(folder.path_of(file)) : Json::object();
    const std::string status = saved.value(Json::json_pointer("/point/status"), missing_status);
    table.add(sweep.values_at(point), status, saved, status == status_ok ? file : "");
    gathered.add();
  }
  folder.remove_points_from(sweep.size());
  write_file(folder.path_of(StudyFolder::table_file), table.csv());
  return table;
}

}  // namespace lockstep::analysis
