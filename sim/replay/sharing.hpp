// How transfers that meet on a link share it. docs/congestion.md compares the rules with packets.
//
// A transfer is so many connections, whether it is one collective or separate sends. A NIC with n connections
// open gives each a weight of 1/√n: that lies between equal shares for connections and equal shares for NICs,
// as congestion control does. Under priority flow control, transfers also pause each other: see pauses.hpp.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "sim/flows/flows.hpp"
#include "sim/replay/footprint.hpp"
#include "sim/replay/pauses.hpp"
#include "sim/replay/worklist.hpp"

namespace lockstep::sim {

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
  };

  /// The transfers that leave by one link of a NIC.
  struct Crowd {
    std::vector<int> channels;
    double connections = 0;
  };

  void settle();
  void share_out(int channel);
  void end_flow(int channel, int flow);

  Flows& flows_;
  std::vector<int> stages_;
  std::optional<Pauses> pauses_;
  Listener listener_;
  /// By channel.
  std::vector<Transfer> transfers_;
  /// By link.
  std::vector<Crowd> crowds_;
  Worklist changed_crowds_;
  /// The channels whose flows have yet to start, or may need new shares.
  Worklist outdated_;
};

}  // namespace lockstep::sim
