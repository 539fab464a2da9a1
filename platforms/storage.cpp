#include "platforms/storage.hpp"

namespace lockstep::platforms {
namespace {

/// What Meta's store sustained for Llama 3 (arXiv 2407.21783).
constexpr ByteRate usual_store = 2000 * gigabyte_per_second;
/// The least that NVIDIA's DGX SuperPOD reference architecture asks for.
constexpr ByteRate usual_node_link = 40 * gigabyte_per_second;
/// An estimate: eight NVMe drives at 3 GB/s each.
constexpr ByteRate usual_local_disks = 24 * gigabyte_per_second;
/// CoreWeave's list price for a shared file system.
constexpr double usual_price_per_gib_month = 0.07;

}  // namespace

void describe(Keys& keys, Storage& storage) {
  keys.add("bandwidth", storage.bandwidth, usual_store,
           "The bandwidth of the shared storage system that holds checkpoints, for all nodes together",
           at_least(1));
  keys.optional("read_bandwidth", storage.read_bandwidth,
                "The bandwidth of the shared storage when a checkpoint is read. The default is `bandwidth`",
                at_least(1));
  keys.add("node_bandwidth", storage.node_bandwidth, usual_node_link,
           "The bandwidth between one node and the shared storage", at_least(1));
  keys.add("shares_fabric", storage.shares_fabric, false,
           "Checkpoints travel through the same NICs as training traffic, so an asynchronous save slows the "
           "steps that run during it");
  keys.add(
      "local_disk_bandwidth", storage.local_disk_bandwidth, usual_local_disks,
      "The total bandwidth of one node's own disks. It is used when `checkpoint.fast.medium` is `local-disk`",
      at_least(1));
  keys.add("price_per_gib_month", storage.price_per_gib_month, usual_price_per_gib_month,
           "The price of keeping one GiB of checkpoints in the shared storage for 30 days, in US dollars",
           between(0, 1e6));
}

}  // namespace lockstep::platforms
