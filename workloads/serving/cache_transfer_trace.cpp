#include <fmt/core.h>

#include <numeric>

#include "workloads/serving/serving.hpp"

namespace lockstep::workloads {

Trace cache_transfer_trace(int senders, const std::vector<Bytes>& shards) {
  const auto receivers = static_cast<int>(shards.size());
  Trace trace;
  for (int rank = 0; rank < senders + receivers; ++rank) {
    trace.program_of_rank.push_back(rank);
    trace.blocks.push_back({fmt::format("rank {}", rank)});
  }
  // Both sides divide the cache evenly and in the same order, so two ranks exchange the stretch in which
  // their shares overlap.
  const std::int64_t length = std::lcm<std::int64_t>(senders, receivers);
  const std::int64_t sent_by_each = length / senders;
  const std::int64_t received_by_each = length / receivers;
  for (std::int64_t start = 0; start < length;) {
    const auto sender = static_cast<int>(start / sent_by_each);
    const auto receiver = static_cast<int>(start / received_by_each);
    const std::int64_t end = std::min((sender + 1) * sent_by_each, (receiver + 1) * received_by_each);
    const Bytes bytes =
        shards[receiver] * static_cast<double>(end - start) / static_cast<double>(received_by_each);
    const auto pair = static_cast<int>(trace.communicators.size());
    const std::string name = fmt::format("cache {}", pair);
    trace.communicators.push_back({name, true, {{sender, senders + receiver}}});
    trace.streams.push_back(name);
    trace.blocks[sender].operations.push_back({name, Send{pair, bytes}, Purpose::OtherComm, pair + 1});
    trace.blocks[senders + receiver].operations.push_back(
        {name, Receive{pair, bytes}, Purpose::OtherComm, pair + 1});
    start = end;
  }
  return trace;
}

}  // namespace lockstep::workloads
