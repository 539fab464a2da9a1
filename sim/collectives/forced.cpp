#include "sim/collectives/forced.hpp"

#include "common/input/keys.hpp"

namespace lockstep::sim {

void describe(Keys& keys, ForcedAlgorithms& forced) {
  using workloads::CollectiveKind;
  using workloads::Purpose;
  const auto add = [&](auto what, auto& algorithms, const char* help) {
    const auto index = static_cast<size_t>(what);
    keys.add(names(what)[index], algorithms[index], Algorithm::Auto, help);
  };
  add(Purpose::Tp, forced.by_purpose, "The algorithm for tensor-parallel collectives");
  add(Purpose::Cp, forced.by_purpose, "The algorithm for context-parallel collectives");
  add(Purpose::Dp, forced.by_purpose, "The algorithm for data-parallel collectives");
  add(Purpose::OtherComm, forced.by_purpose,
      "The algorithm for the collectives of a trace that gives them no purpose");
  add(CollectiveKind::AllReduce, forced.by_kind,
      "The algorithm for all-reduces that no key above decides (NCCL_ALGO=allreduce:...)");
  add(CollectiveKind::AllGather, forced.by_kind,
      "The algorithm for all-gathers that no key above decides (NCCL_ALGO=allgather:...)");
  add(CollectiveKind::ReduceScatter, forced.by_kind,
      "The algorithm for reduce-scatters that no key above decides (NCCL_ALGO=reducescatter:...)");
}

}  // namespace lockstep::sim
