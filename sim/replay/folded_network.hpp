// The folded network: carries out one transfer for a whole class of channels, on one link for each class of
// links, weighted by all that the members of the one put on the busiest member of the other.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "sim/flows/flows.hpp"
#include "sim/replay/carrier.hpp"
#include "sim/replay/folding.hpp"
#include "sim/replay/replay.hpp"
#include "sim/replay/sampling.hpp"
#include "sim/replay/sharing.hpp"

namespace lockstep::sim {

/// Its classes of channels are those of Folding::flows.
class FoldedNetwork final : public Carrier {
 public:
  /// Told the class of channels whose transfer has ended, and when.
  using Listener = std::function<void(int channel, Seconds end)>;

  /// With `approximate`, a transfer may be started late.
  FoldedNetwork(const Exchanges& exchanges, const Channels& channels, const Folding& folding,
                const topology::Router& router, std::span<const JobTraffic> jobs, bool approximate);
  FoldedNetwork(const Exchanges& exchanges, const Channels& channels, const Folding& folding,
                const topology::Router& router, const Protocol& protocol, bool approximate)
      : FoldedNetwork(exchanges, channels, folding, router, std::array{JobTraffic{protocol}}, approximate) {}

  /// `run` reports the ends that this does not return.
  std::optional<Seconds> transfer(int channel, int exchange, Seconds start) override;
  std::vector<std::pair<int, Seconds>> undisturbed_times(int channel) const override;
  void count(int channel, int exchange, double times) override {
    transfer_of(channel, exchange).times += times;
  }

  /// Returns when no transfer is left, including those that the listener starts.
  void run(Listener listener);

  /// Whether no transfer is waiting to be reported.
  bool is_idle() const { return under_way_ == 0; }
  /// Frequent transfers then reach SimGrid only in its windows, or if they meet one that is not frequent.
  void sample(Sampling sampling);

  /// By link of the router.
  std::vector<LinkUse> link_use() const;

 private:
  struct Route : Footprint {
    /// As in the class's joint pattern.
    Wire wire;
    double flow_per_byte = 0;
  };

  /// One exchange on one class of channels.
  struct Transfer {
    int exchange = 0;
    int route = 0;
    Seconds delay;
    Bytes size;
    ByteRate limit;
    /// Of its bytes, with the network to itself.
    Seconds lone_time;
    /// How often it has been made.
    double times = 0;
    /// Of its bytes, when SimGrid last carried it out among frequent transfers alone.
    std::optional<Seconds> typical_time;
  };

  struct ChannelClass {
    std::vector<Route> routes;
    /// Sorted by exchange.
    std::vector<Transfer> transfers;
    /// It stays inside a domain, on links that no other class crosses.
    bool uncontended = false;

    Transfer* current = nullptr;
    /// Under sampling: the current transfer is frequent, and set out to meet only such.
    bool is_typical = false;
    /// When the current transfer's flows start on SimGrid's clock.
    Seconds on_clock;
    /// By how much SimGrid's clock is ahead of the current transfer's own.
    Seconds shift;
  };

  Transfer& transfer_of(int channel, int exchange);
  void mark_uncontended(const topology::Router& router);
  void end_transfer(int channel);
  /// By class of links.
  std::vector<ByteRate> peaks() const;

  const Channels& laid_;
  const Folding& folding_;
  bool is_approximate_;
  std::optional<Sampling> sampling_;
  /// Under sampling: the transfers under way that are not frequent.
  TrafficCount rare_traffic_;
  Flows flows_;
  Sharing sharing_;
  std::vector<ChannelClass> channels_;
  Listener listener_;
  int under_way_ = 0;
};

}  // namespace lockstep::sim
