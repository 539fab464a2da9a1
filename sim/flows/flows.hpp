// The adapter to SimGrid, which keeps the clock and shares out bandwidth. No other folder includes SimGrid.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "common/units.hpp"

namespace lockstep::sim {

/// Flows over links, shared max-min fairly, on a clock that starts at zero. Links have no latency: pay it
/// with `at`. A process may use any number of these one after another, but only one at a time.
class Flows {
 public:
  /// For each byte of a flow, `weight` bytes cross `link`. The flow shares it as `weight` flows would.
  struct Use {
    int link = 0;
    double weight = 1;
  };

  struct Route {
    /// Each link at most once, and at least one.
    std::span<const Use> held;
    /// Links that never slow the flow, but whose peak use counts it.
    std::span<const Use> watched;
    /// If it is not zero, no other route has it. Rates that were found for this one can then be used again.
    std::uint64_t identity = 0;
  };

  /// How a flow fares against others.
  struct Share {
    /// Flows that one link holds back get rates in proportion to their weights.
    double weight = 1;
    /// Links that it need not cross. If one fills up, it holds this flow back as it does its own.
    std::vector<int> paused_by;

    bool operator==(const Share&) const = default;
  };

  /// One that has started, until its `on_end` is called.
  class Flow;

  /// Whenever the clock stops, a flow with less than `last_share` of its time to go leaves its links, so that
  /// one solution serves many ends. Only programs written for release 0.1 use this.
  explicit Flows(double last_share = 0);
  ~Flows();

  /// Returns the link's number, counted from 0.
  int add_link(ByteRate capacity);
  ByteRate capacity(int link) const;

  /// Starts a flow now, at a rate of at most `limit`. The route's storage must outlive the flow.
  void start(Route route, Bytes size, ByteRate limit, std::function<void()> on_end);

  Flow* start(Route route, Bytes size, ByteRate limit, Share share, std::function<void()> on_end);
  void change_share(Flow* flow, Share share);

  /// Calls `action` whenever the clock is about to move on, so that it can answer many changes at once.
  void before_moving_on(std::function<void()> action);

  /// Calls `action` at `time`, or at once if that has passed.
  void at(Seconds time, std::function<void()> action);

  /// Runs until no flow or timed action is left.
  void run();

  Seconds now() const;

  /// Inside a flow's `on_end`: when its last byte arrives. That is now, unless it left its links early.
  Seconds arrival() const;

  /// After `run`, the highest rate that the link has carried.
  ByteRate peak(int link) const;

 private:
  class Model;
  std::unique_ptr<Model> model_;
};

}  // namespace lockstep::sim
