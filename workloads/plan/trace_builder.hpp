// Writes a trace for a plan. Communicators, streams and events come into being on first use, equal blocks
// are stored once, and a collective over a single rank is left out.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "workloads/plan/layout.hpp"
#include "workloads/plan/plan.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::workloads {

class TraceBuilder {
 public:
  explicit TraceBuilder(const Plan& plan) : plan_(plan) {}

  const Plan& plan() const { return plan_; }

  /// Each gives an index into the trace's list of that kind.
  int communicator(Group group);
  int stream(std::string_view name);
  int event(std::string_view name);
  int add(Load load);
  /// A block that differs from an earlier one of the same name gets a number after its name.
  int add(Block block);
  /// Valid until the next block is added.
  const Block& block(int index) const { return trace_.blocks[index]; }

  Trace finish(const std::vector<int>& program_of_stage) &&;

 private:
  const Plan& plan_;
  Trace trace_;
  std::map<Group, int> communicators_;
  std::map<std::string, std::vector<int>> blocks_by_name_;
};

/// A collective, as a generator asks for it.
struct Transfer {
  std::string name;
  CollectiveKind kind = CollectiveKind::AllReduce;
  Group group = Group::Tp;
  Bytes bytes;
  Purpose purpose = Purpose::OtherComm;
  std::optional<int> received_load;
  std::optional<int> sent_load;
  std::optional<TokenRouting> routing;
  int every = 1;
};

/// One block in the making. A side stream has an event of the same name, which tells how far it has come.
class BlockBuilder {
 public:
  BlockBuilder(TraceBuilder& trace, std::string name) : trace_(trace), block_{std::move(name), {}} {}

  /// These run on the main stream.
  void compute(std::string name, const Kernel& kernel, Purpose purpose = Purpose::Compute,
               std::optional<int> load = std::nullopt);
  void run(const Transfer& transfer);
  /// Consecutive calls of the same name and block become one.
  void call(std::string name, int block);

  /// Starts on a side stream once the main stream has come this far, and signals `event`: by default, the
  /// stream's own.
  void start(const Transfer& transfer, std::string_view stream, std::string_view event = {});
  /// The same for a copy between the GPU and its host.
  void start(std::string name, HostCopy copy, Purpose purpose, std::string_view stream,
             std::string_view event = {});
  /// Holds the main stream until the latest signal of `event`.
  void wait(std::string_view event);
  void reserve(size_t operations) { block_.operations.reserve(operations); }
  /// Adds another block's operations as they are.
  void copy(std::span<const Operation> operations);

  /// To or from a neighbouring stage. A receive is posted ahead of time, so a send never waits for its
  /// receiver to finish other work, and no order of passes can deadlock on a transfer.
  void send(std::string name, Group pairs, Bytes bytes, bool blocking);
  void receive(std::string name, Group pairs, Bytes bytes);

  /// Adds the block to the trace, and gives its index.
  int finish() &&;

 private:
  bool has_peers(Group group) const { return group_size(trace_.plan(), group) > 1; }
  Operation operation_for(const Transfer& transfer);
  void add_to_main(Operation operation);
  void add_beside_main(Operation operation, std::string_view stream);
  /// Gives the waits that no operation has taken up yet to a mark.
  void settle_waits();

  TraceBuilder& trace_;
  Block block_;
  std::vector<int> waits_;
  /// The main stream's latest operation, unless a call has come since.
  std::optional<size_t> latest_on_main_;
};

}  // namespace lockstep::workloads
