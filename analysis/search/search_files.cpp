#include "analysis/search/search_files.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "analysis/search/plan_space.hpp"
#include "analysis/sweep/results_table.hpp"
#include "common/input/files.hpp"
#include "common/names.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

constexpr const char* summary_file = "search.json";

std::vector<Setting> settings_of(const Sweep& sweep, const Candidate& candidate) {
  return with_varied(sweep, candidate.point, searched_settings(candidate.plan));
}

Json to_json(const Score& score) {
  Json json = {{"hours_per_billion_tokens", score.hours}};
  if (score.usd) {
    json["usd_per_billion_tokens"] = *score.usd;
  }
  return json;
}

/// The result, led by the score and the bound; for a plan that was not simulated, whichever it has.
Json fields_of(const Candidate& candidate) {
  Json fields = Json::object();
  if (candidate.score) {
    fields["score"] = to_json(*candidate.score);
  }
  if (candidate.bound) {
    fields["bound"] = to_json(*candidate.bound);
  }
  if (!candidate.result.empty()) {
    fields.update(Json::parse(candidate.result));
  }
  return fields;
}

/// Of a ranked plan.
Json headline(const Sweep& sweep, const Candidate& candidate) {
  const Json result = Json::parse(candidate.result);
  return {{"values", to_json(settings_of(sweep, candidate))},
          {"score", to_json(*candidate.score)},
          {"step_time_s", result["step"]["time_s"]},
          {"mfu", result["step"]["mfu"]},
          {"peak_bytes", result["memory"]["peak_bytes"]},
          {"approximation", result["simulation"]["approximation"]}};
}

/// In the order of the points; one at which no plan works is left out.
Json best_at_each_point(const Sweep& sweep, const std::vector<Candidate>& candidates) {
  std::map<size_t, size_t> rank_at_point;
  for (size_t rank = 0; rank < candidates.size() && candidates[rank].verdict == Verdict::Ranked; ++rank) {
    rank_at_point.try_emplace(candidates[rank].point, rank);
  }
  Json list = Json::array();
  for (const auto& [point, rank] : rank_at_point) {
    list.push_back(headline(sweep, candidates[rank]));
    list.back()["row"] = rank;
  }
  return list;
}

/// Illegal plans are told apart by the first key that their message names.
std::string reason_of(const Candidate& candidate) {
  const std::string verdict = name_of(candidate.verdict);
  if (candidate.verdict == Verdict::Illegal) {
    for (const std::string& part : split(candidate.status, ':')) {
      if (trim(part).find('.') != std::string::npos && trim(part).find(' ') == std::string::npos) {
        return verdict + part;
      }
    }
  }
  return verdict;
}

Json rejections(const Sweep& sweep, const std::vector<Candidate>& candidates) {
  Json list = Json::array();
  std::map<std::string, size_t> place_of_reason;
  for (const Candidate& candidate : candidates) {
    if (candidate.verdict == Verdict::Ranked) {
      continue;
    }
    const auto [entry, is_new] = place_of_reason.try_emplace(reason_of(candidate), list.size());
    if (is_new) {
      const Json example = {{"values", to_json(settings_of(sweep, candidate))}, {"status", candidate.status}};
      list.push_back({{"reason", entry->first}, {"plans", 0}, {"example", example}});
    }
    Json& count = list[entry->second]["plans"];
    count = count.get<int>() + 1;
  }
  return list;
}

}  // namespace

SearchFiles::SearchFiles(const StudyFolder& folder) : folder_(folder) {
  for (const char* file : {StudyFolder::table_file, summary_file, winner_file}) {
    folder.remove(file);
  }
  folder.remove_points_from(0);
}

std::string SearchFiles::add(const std::vector<Setting>& settings, const std::string& status,
                             const Json& fields, bool leads) {
  std::string file;
  if (leads) {
    file = StudyFolder::point_file(leaders_);
    write_file(folder_.path_of(file), json_text(fields));
    if (leaders_++ == 0) {
      write_file(folder_.path_of(winner_file), json_text(fields["scenario"]));
    }
  }
  table_.add(settings, status, fields, file);
  return file;
}

void SearchFiles::finish(const Json& summary) const {
  write_file(folder_.path_of(summary_file), json_text(summary));
  write_file(folder_.path_of(StudyFolder::table_file), table_.csv());
}

std::vector<Setting> with_varied(const Sweep& sweep, size_t point, const std::vector<Setting>& searched) {
  std::vector<Setting> settings = sweep.values_at(point);
  std::erase_if(settings, [&](const Setting& varied) {
    return std::ranges::any_of(searched, [&](const Setting& own) { return same_name(own.key, varied.key); });
  });
  settings.insert(settings.end(), searched.begin(), searched.end());
  return settings;
}

Json write_search(const StudyFolder& folder, const Sweep& sweep, const std::vector<Candidate>& candidates,
                  const SearchOptions& options, const Progress& progress) {
  SearchFiles files(folder);
  Json leaders = Json::array();
  Meter listed(progress, candidates.size());
  for (const Candidate& candidate : candidates) {
    const bool leads = candidate.verdict == Verdict::Ranked && leaders.size() < options.top;
    const std::string file =
        files.add(settings_of(sweep, candidate), candidate.status, fields_of(candidate), leads);
    if (leads) {
      leaders.push_back(headline(sweep, candidate));
      leaders.back()["file"] = file;
    }
    listed.add();
  }
  Json summary = {{"format_version", format_version},
                  {"objective", name_of(options.objective)},
                  {"plans", candidates.size()},
                  {"simulated", std::ranges::count(candidates, Verdict::Ranked, &Candidate::verdict)},
                  {"complete", std::ranges::count(candidates, Verdict::Unreached, &Candidate::verdict) == 0},
                  {"leaders", leaders},
                  {"best_at_each_point", best_at_each_point(sweep, candidates)},
                  {"rejected", rejections(sweep, candidates)}};
  files.finish(summary);
  return summary;
}

}  // namespace lockstep::analysis
