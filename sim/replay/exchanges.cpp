#include "sim/replay/exchanges.hpp"

#include <algorithm>
#include <set>

namespace lockstep::sim {

using workloads::CollectiveKind;

std::optional<Communication> communication_of(const workloads::Operation& operation) {
  if (const auto* collective = std::get_if<workloads::Collective>(&operation.action)) {
    return Communication{
        {collective->communicator},
        {collective->communicator, collective->kind, collective->bytes, collective->sent_load,
         collective->received_load, collective->routing, collective->every}};
  }
  if (const auto* send = std::get_if<workloads::Send>(&operation.action)) {
    return Communication{{send->communicator}, {send->communicator, CollectiveKind::Broadcast, send->bytes}};
  }
  if (const auto* receive = std::get_if<workloads::Receive>(&operation.action)) {
    return Communication{{receive->communicator, true},
                         {receive->communicator, CollectiveKind::Broadcast, receive->bytes}};
  }
  return std::nullopt;
}

namespace {

Exchanges::Program scan(const workloads::Trace& trace, int first_rank, Exchanges& exchanges) {
  Exchanges::Program program{trace.program_of_rank[first_rank], first_rank};
  std::map<Port, std::set<int>> found;
  std::set<int> reached = {program.block};
  std::vector<int> unread = {program.block};
  while (!unread.empty()) {
    const workloads::Block& block = trace.blocks[unread.back()];
    unread.pop_back();
    for (const workloads::Operation& operation : block.operations) {
      const auto* call = std::get_if<workloads::Call>(&operation.action);
      if (call != nullptr && call->times > 0 && reached.insert(call->block).second) {
        unread.push_back(call->block);
      } else if (const std::optional<Communication> communication = communication_of(operation)) {
        const auto next = static_cast<int>(exchanges.all.size());
        const auto [entry, is_new] = exchanges.index_of.try_emplace(communication->exchange, next);
        if (is_new) {
          exchanges.all.push_back(communication->exchange);
          exchanges.purposes.push_back(operation.purpose);
        }
        found[communication->port].insert(entry->second);
      }
    }
  }
  for (const auto& [port, indices] : found) {
    program.ports.push_back(port);
    program.exchanges.emplace_back(indices.begin(), indices.end());
  }
  return program;
}

}  // namespace

std::optional<int> Exchanges::Program::find(Port port) const {
  const auto found = std::lower_bound(ports.begin(), ports.end(), port);
  return found != ports.end() && *found == port ? std::optional<int>(found - ports.begin()) : std::nullopt;
}

Exchanges::Exchanges(const workloads::Trace& trace) {
  std::vector<int> program_of_block(trace.blocks.size(), -1);
  for (int rank = 0; rank < trace.ranks(); ++rank) {
    int& program = program_of_block[trace.program_of_rank[rank]];
    if (program < 0) {
      program = static_cast<int>(programs.size());
      programs.push_back(scan(trace, rank, *this));
    }
    program_of_rank.push_back(program);
  }
}

}  // namespace lockstep::sim
