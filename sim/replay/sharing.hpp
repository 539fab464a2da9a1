// How transfers that meet on a link share it. docs/congestion.md compares both rules with packets.
//
// Connections. A transfer is so many connections, whether it is one collective or separate sends. A NIC with
// n connections open gives each a weight of 1/√n: that lies between equal shares for connections and equal
// shares for NICs, as congestion control does.
//
// Pauses. Under priority flow control, a full link pauses the links on which its traffic comes. That holds
// every flow on those to the pace of the blocked ones.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "sim/flows/flows.hpp"

namespace lockstep::sim {

/// The links that a transfer crosses, and how it bears on others there.
struct Footprint {
  /// A link on which it can change the shares of others, or have its own changed.
  struct Contact {
    int link = 0;
    /// Those that it opens there, if the link leaves a NIC.
    double connections = 0;
    /// Whether its traffic waits on this link when one of `bottlenecks` is full.
    bool queues = false;
  };

  /// The tightest is first.
  std::vector<Flows::Use> held;
  std::vector<Flows::Use> watched;
  /// Its pairs do not wait for each other, so it is a flow for each held link.
  bool independent = false;
  /// Through its busiest NIC, or its busiest port if it has no NIC.
  double connections = 1;
  /// Sorted by link.
  std::vector<Contact> contacts;
  /// Under priority flow control, the links that it would fill first.
  std::vector<int> bottlenecks;
  /// As Flows::Route::identity, for its first flow. The others have the numbers that follow.
  std::uint64_t identity = 0;
  /// As JobTraffic::precedence.
  double precedence = 1;
};

class Sharing {
 public:
  /// Told the channel whose transfer has just ended.
  using Listener = std::function<void(int channel)>;

  /// `stages` has topology::Link::stage for each link of `flows`, which must outlive this.
  Sharing(Flows& flows, std::vector<int> stages, int channels, bool pauses, Listener listener);

  /// Starts a transfer now. A channel has one at a time, and the footprint must outlive it.
  void start(int channel, const Footprint& footprint, Bytes size, ByteRate limit);

 private:
  struct Transfer {
    const Footprint* footprint = nullptr;
    Bytes size;
    ByteRate limit;
    /// Empty until they start. One that has ended is null.
    std::vector<Flows::Flow*> flows;
    size_t flows_left = 0;
    bool outdated = false;
  };

  struct Crowd {
    struct Member {
      int channel = 0;
      bool queues = false;
    };
    std::vector<Member> members;
    double connections = 0;
    bool changed = false;
  };

  void note_change(int link);
  void outdate(int channel);
  void settle();
  void share_out(int channel);
  std::vector<int> pausers_of(int channel, std::span<const Flows::Use> uses);
  void end_flow(int channel, int flow);

  Flows& flows_;
  std::vector<int> stages_;
  bool pauses_;
  Listener listener_;
  /// By channel.
  std::vector<Transfer> transfers_;
  /// By link.
  std::vector<Crowd> crowds_;
  std::vector<int> changed_links_;
  std::vector<int> outdated_channels_;
  /// By link: the last of the searches for pausers that found it.
  std::vector<std::uint64_t> found_in_search_;
  std::uint64_t searches_ = 0;
};

}  // namespace lockstep::sim
