// When and how a job saves its state: the `checkpoint` keys of a scenario.
#pragma once

#include <array>
#include <optional>
#include <variant>

#include "common/errors.hpp"
#include "common/input/keys.hpp"
#include "common/units.hpp"

namespace lockstep::sim {

enum class AutoInterval { Auto };
constexpr auto names(AutoInterval) {
  return std::array{"auto"};
}

enum class SaveMode { Sync, Async };
constexpr auto names(SaveMode) {
  return std::array{"sync", "async"};
}

enum class FastMedium { PeerMemory, LocalDisk };
constexpr auto names(FastMedium) {
  return std::array{"peer-memory", "local-disk"};
}

/// Saves between those to the store, which are cheaper but survive only some failures.
struct FastTier {
  FastMedium medium = FastMedium::PeerMemory;
  Seconds interval;
  std::optional<Seconds> write_time;
  std::optional<Seconds> read_time;
};

struct Checkpoint {
  std::variant<AutoInterval, Seconds> interval;
  SaveMode mode = SaveMode::Sync;
  std::optional<Bytes> size;
  std::optional<Seconds> write_time;
  std::optional<Seconds> read_time;
  Seconds overhead;
  std::optional<FastTier> fast;
  double drain_slowdown = 1;
  std::optional<int> keep;
  /// Whether `overhead` is "auto".
  bool auto_overhead = false;

  /// The overhead of a save that goes through host memory: an asynchronous or a fast one.
  Seconds staging_overhead() const;
};

void describe(Keys& keys, FastTier& tier);
void describe(Keys& keys, Checkpoint& checkpoint);

void check(const Checkpoint& checkpoint, Problems& problems);

}  // namespace lockstep::sim
