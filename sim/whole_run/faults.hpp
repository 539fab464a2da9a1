// The faults that one trial meets: drawn at random from a job's hazards, or replayed from a log.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "common/units.hpp"
#include "sim/whole_run/run_spec.hpp"

namespace lockstep::sim {

struct Fault {
  /// An index into RunSpec::hazards.
  int hazard = 0;
  /// How long it keeps a node away, if it takes one.
  std::optional<Seconds> repair;
  /// It strikes `nodes` of the job's nodes, from this one on. A switch above the leaves has none.
  int node = 0;
  int nodes = 1;
  Seconds duration;
  /// The job's speed during a slow fault.
  double speed = 1;
  bool of_lemon = false;
  bool retires_lemon = false;
};

class Faults {
 public:
  virtual ~Faults() = default;

  /// When the next fault strikes a job that stays up from `now` on `share` of its nodes; perhaps `never`.
  /// A time that is not after `now` is that of a recorded fault which came while the job was down.
  virtual Seconds next(Seconds now, double share) const = 0;
  /// The job has been up for `time`, scaled by its share, and no fault has struck.
  virtual void survive(Seconds time) = 0;
  /// The next fault strikes.
  virtual Fault take() = 0;
};

/// The faults that stop the job. The same job, seed and trial meet the same faults whatever the checkpoint
/// settings. `spec` must outlive them.
std::unique_ptr<Faults> faults_of(const RunSpec& spec, std::uint64_t seed, int trial);

/// The same for all other faults. They follow the wall clock, whether the job is up or not.
std::unique_ptr<Faults> disturbances_of(const RunSpec& spec, std::uint64_t seed, int trial);

}  // namespace lockstep::sim
