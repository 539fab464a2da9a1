// A scenario in the making: the facts that a run's files have given so far, and those that they cannot give.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/imports/settings.hpp"
#include "analysis/scenario/source.hpp"
#include "common/errors.hpp"

namespace lockstep::analysis {

class Draft {
 public:
  /// Gives a key's value, or null to leave the key out. It may throw Unknown.
  using Fact = std::function<Json()>;

  /// `given` holds what the user sets, which takes the place of any fact.
  explicit Draft(ScenarioSource given) : given_(std::move(given)) {}

  void state(const std::string& key, Json value);
  /// A whole model, from its keys. Those that most models leave at their defaults are stated only if it does
  /// not.
  void state_model(const Json& keys);
  /// A fact without which the step would be wrong.
  void need(const std::string& key, const Fact& fact) { work_out(key, fact, true); }
  /// A fact that has a harmless default.
  void wish(const std::string& key, const Fact& fact) { work_out(key, fact, false); }
  /// The condition's value. If that is not known, it is false, and `key` is missing.
  bool depends_on(const std::string& key, const std::function<bool()>& condition);
  /// A setting that changes speed or memory, and that a scenario cannot say.
  void leave_out(const std::string& place, const std::string& what);
  /// Calls it for each of these settings that is on. `usual` is the word that turns one off.
  struct Omission {
    const char* name;
    const char* what;
    const char* usual = "false";
  };
  void leave_out(const FrameworkSettings& settings, const std::vector<Omission>& omissions);

  /// `read` reads a file that describes a whole job. Of what earlier files said of the job, only that which
  /// this one cannot tell is kept.
  void replace_job(const std::string& file, const std::function<void()>& read);
  /// The keys in which the user's settings contradict the files.
  std::vector<std::string> overridden() const;

  /// Null if it is not known.
  Json value(const std::string& key) const;
  /// Throws Unknown.
  int integer(const std::string& key) const;
  bool exceeds(const std::string& key, int bound) const {
    return value(key).is_number() && value(key) > bound;
  }

  /// The user's settings and all other facts, laid over `base`. Throws an InputError that lists each fact
  /// which is needed and missing, with the --set that supplies it.
  ScenarioSource finish(const ScenarioSource& base);

  std::vector<std::string> not_modelled;
  Warnings warnings;

 private:
  struct Missing {
    std::string key;
    Unknown why;
    bool is_needed = false;
  };

  void work_out(const std::string& key, const Fact& fact, bool is_needed);
  bool is_missing(const std::string& key) const;
  void report_missing(const ScenarioSource& source);

  ScenarioSource given_;
  /// By dotted key.
  Json facts_ = Json::object();
  /// Those that are being replaced.
  Json earlier_ = Json::object();
  std::vector<Missing> missing_;
};

/// `value` if the condition holds, and otherwise null.
inline Json only_if(bool condition, Json value) {
  return condition ? std::move(value) : Json();
}

/// The data-parallel size. Throws Unknown.
int replicas_of(const Draft& draft);

/// The value of `plan.layers_per_stage`: null if that is how Lockstep would divide the layers anyway.
Json layers_if_unusual(const std::vector<int>& layers);

}  // namespace lockstep::analysis
