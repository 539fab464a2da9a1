#include "platforms/storage.hpp"

namespace lockstep::platforms {
namespace {

/// What Meta's store sustained for Llama 3 (arXiv 2407.21783).
constexpr ByteRate usual_store = 2000 * gigabyte_per_second;
/// The least that NVIDIA's DGX SuperPOD reference architecture asks for.
constexpr ByteRate usual_node_link = 40 * gigabyte_per_second;
/// An estimate: eight NVMe drives at 3 GB/s each.
constexpr ByteRate usual_local_disks = 24 * gigabyte_per_second;

}  // namespace

void describe(Keys& keys, Storage& storage) {
  keys.add("bandwidth", storage.bandwidth, usual_store,
           "What the shared store sustains for all nodes together", at_least(1));
  keys.optional("read_bandwidth", storage.read_bandwidth,
                "The store's rate for reads; as bandwidth if absent", at_least(1));
  keys.add("node_bandwidth", storage.node_bandwidth, usual_node_link, "One node's link to the store",
           at_least(1));
  keys.add("shares_fabric", storage.shares_fabric, false,
           "Checkpoints leave through the training NICs, and slow the steps that run while they drain");
  keys.add("local_disk_bandwidth", storage.local_disk_bandwidth, usual_local_disks,
           "One node's own disks, for a local-disk checkpoint tier", at_least(1));
}

}  // namespace lockstep::platforms
