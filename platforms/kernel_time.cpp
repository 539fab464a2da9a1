// The constants here describe how kernels are built, and hold on every device. They were fitted to the
// forward GEMM and attention timings of ai-dynamo/aiconfigurator on A100 and H100, unless they say otherwise.
#include "platforms/kernel_time.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/overloaded.hpp"
#include "platforms/gpu.hpp"
#include "platforms/software.hpp"

namespace lockstep::platforms {
namespace {

/// A block of the product that one core computes. Smaller ones waste less padding but reuse less data.
struct Tile {
  double rows;
  double columns;
  double efficiency;
};

constexpr std::array tiles = {Tile{128, 128, 1}, Tile{64, 64, 0.87}, Tile{16, 64, 0.53}, Tile{64, 16, 0.53}};

/// Filling a tile's pipeline and writing its result take as long as this many 16-bit steps along k.
constexpr double tile_setup_steps = 168;
/// The same when the result is added to an FP32 matrix, which moves four times the bytes. An estimate.
constexpr double accumulating_setup_steps = 2 * tile_setup_steps;
/// Idle cores are given slices of k (or of the keys), but none shorter than this.
constexpr double shortest_slice = 512;
/// The share of a last wave's idle time that is lost. Libraries choose among many more tiles than the four
/// above, and idle cores leave their power to the busy ones.
constexpr double last_wave_loss = 0.25;

/// Fused attention gives each core a block of queries, padded to the matrix unit's height.
constexpr double query_block = 128;
constexpr double query_padding = 16;
constexpr double head_padding = 32;
/// Loading a block, masking its diagonal and writing it back take as long as this many more keys.
constexpr double block_setup_keys = 325;
/// The softmax runs on other units, beside the products. For each score it takes as long as products of this
/// head dimension at the attainable rate, so it limits only fast kernels and narrow heads.
constexpr double softmax_width = 85;
/// The share of the longest block's time for which cores stand idle at the kernel's end.
constexpr double attention_tail = 0.39;
/// The backward pass has five products to the forward's two, and runs them at about 0.85 of its rate
/// (FlashAttention-2, arXiv 2307.08691, has the count; the rate is an estimate).
constexpr double backward_cost = 2.5 / 0.85;

double round_up(double value, double multiple) {
  return std::ceil(value / multiple) * multiple;
}

/// Work on different units overlaps well when either dominates, and imperfectly when they are alike.
Seconds overlapped(Seconds one, Seconds other) {
  const double longer = std::max(one, other).value;
  if (longer == 0) {
    return {};
  }
  const double ratio = std::min(one, other).value / longer;
  return {longer * std::sqrt(std::sqrt(1 + ratio * ratio * ratio * ratio))};
}

/// Into how many slices `length` is cut, so that `blocks` blocks occupy more of the cores.
double slices(double blocks, double length, const Gpu& gpu) {
  return std::max(1.0, std::floor(std::min(gpu.cores / blocks, length / shortest_slice)));
}

double peak(const Gpu& gpu, Precision precision) {
  return peak_flops(gpu, precision).value_or(dense_peak_flops(gpu));
}

/// FLOP/s of a matrix multiply too large for its shape to matter.
double sustained_rate(Precision precision, const Gpu& gpu, const Tuning& tuning) {
  const double narrow = element_size(precision) < Bytes{2} ? tuning.fp8_efficiency : 1;
  return peak(gpu, precision) * gpu.attainable * tuning.matmul_efficiency * narrow;
}

Seconds streamed(Bytes bytes, const Gpu& gpu, const Tuning& tuning) {
  return bytes / (gpu.memory_bandwidth * tuning.streaming_efficiency);
}

/// The FLOPs that the whole GPU could have done in the time that `matmul` takes in such tiles.
double flops_in_tiles(const Matmul& matmul, const Tile& tile, const Gpu& gpu) {
  const auto k = static_cast<double>(matmul.k);
  const double count = static_cast<double>(matmul.batch) *
                       std::ceil(static_cast<double>(matmul.m) / tile.rows) *
                       std::ceil(static_cast<double>(matmul.n) / tile.columns);
  const double cuts = slices(count, k, gpu);
  const double exact_waves = count * cuts / gpu.cores;
  const double waves = std::max(1.0, std::lerp(exact_waves, std::ceil(exact_waves), last_wave_loss));
  const double setup = (matmul.accumulates ? accumulating_setup_steps : tile_setup_steps) *
                       (Bytes{2} / element_size(matmul.precision));
  return waves * gpu.cores * 2 * tile.rows * tile.columns * (k / cuts + setup) / tile.efficiency;
}

Bytes bytes_moved(const Matmul& matmul) {
  const auto m = static_cast<double>(matmul.m);
  const auto n = static_cast<double>(matmul.n);
  const auto k = static_cast<double>(matmul.k);
  const Bytes per_result = matmul.accumulates ? 2 * element_size(Precision::Fp32)
                                              : std::max(element_size(matmul.precision), Bytes{2});
  return static_cast<double>(matmul.batch) *
         (m * k * element_size(matmul.precision) + k * n * element_size(matmul.weights) + m * n * per_result);
}

Seconds matmul_time(const Matmul& matmul, const Gpu& gpu, const Tuning& tuning) {
  if (model_flops(matmul) == 0) {
    return {};
  }
  double flops = std::numeric_limits<double>::infinity();
  for (const Tile& tile : tiles) {
    flops = std::min(flops, flops_in_tiles(matmul, tile, gpu));
  }
  return overlapped({flops / sustained_rate(matmul.precision, gpu, tuning)},
                    streamed(bytes_moved(matmul), gpu, tuning));
}

/// How many keys a query sees.
struct Reach {
  double mean;
  double longest;
};

Reach reach_of(const Attention& attention) {
  const auto keys = static_cast<double>(attention.keys);
  const double longest = attention.window > 0 ? std::min(keys, static_cast<double>(attention.window)) : keys;
  if (!attention.causal || attention.queries == 1) {
    return {longest, longest};
  }
  return {longest * (1 - longest / keys / 2), longest};
}

/// The scores that the whole GPU could have computed in the time of the forward pass.
double scores_in_blocks(const Attention& attention, const Gpu& gpu) {
  // The heads that share keys are stacked, which is what makes grouped queries cheap to decode.
  const auto groups = static_cast<double>(attention.batch) * static_cast<double>(attention.kv_heads);
  const double rows = static_cast<double>(attention.queries) * static_cast<double>(attention.heads) /
                      static_cast<double>(attention.kv_heads);
  const double block_rows = std::min(query_block, round_up(rows, query_padding));
  const double blocks = groups * std::ceil(rows / block_rows);

  const Reach reach = reach_of(attention);
  const double cuts = rows < query_block ? slices(blocks, reach.longest, gpu) : 1;
  const double setup = block_setup_keys * block_rows / query_block;
  const double tail = attention_tail * gpu.cores * (reach.longest / cuts + setup);
  return block_rows * (blocks * (reach.mean + cuts * setup) + tail);
}

Bytes bytes_moved(const Attention& attention) {
  const auto queries = static_cast<double>(attention.queries);
  const double keys_read =
      std::min(static_cast<double>(attention.keys), reach_of(attention).longest + queries);
  const Bytes per_dimension =
      queries * static_cast<double>(attention.heads) * element_size(attention.precision) +
      keys_read * static_cast<double>(attention.kv_heads) * element_size(attention.cache);
  return static_cast<double>(attention.batch) *
         static_cast<double>(attention.head_dim + attention.value_dim) * per_dimension;
}

Seconds attention_time(const Attention& attention, const Gpu& gpu, const Tuning& tuning) {
  if (model_flops(attention) == 0) {
    return {};
  }
  const double width = (round_up(static_cast<double>(attention.head_dim), head_padding) +
                        round_up(static_cast<double>(attention.value_dim), head_padding)) /
                       2;
  // The softmax bounds 8-bit kernels, so they are given no higher rate.
  const double rate = std::min(peak(gpu, attention.precision), dense_peak_flops(gpu)) * gpu.attainable;
  const Seconds per_dimension{4 * scores_in_blocks(attention, gpu) / rate};
  const Seconds arithmetic =
      overlapped(per_dimension * width / tuning.attention_efficiency, per_dimension * softmax_width);
  const Seconds forward = overlapped(arithmetic, streamed(bytes_moved(attention), gpu, tuning));
  return attention.backward ? forward * backward_cost : forward;
}

Seconds ideal_time(const Kernel& kernel, const Gpu& gpu) {
  const double flops = model_flops(kernel);
  return std::visit(
      Overloaded{[&](const Matmul& matmul) { return Seconds{flops / peak(gpu, matmul.precision)}; },
                 [&](const Attention& attention) { return Seconds{flops / peak(gpu, attention.precision)}; },
                 [&](const Work&) { return Seconds{flops / dense_peak_flops(gpu)}; },
                 [](const MemoryPass&) { return Seconds{}; },
                 [&](const HostCopy& copy) { return copy.bytes / gpu.host_link; },
                 [](const Timed& timed) { return timed.duration; }},
      kernel);
}

}  // namespace

Seconds kernel_time(const Kernel& kernel, const Gpu& gpu, const Tuning& tuning) {
  if (tuning.ideal) {
    return ideal_time(kernel, gpu);
  }
  const auto launched = [&](Seconds busy) {
    return busy == Seconds{} ? busy : std::max(busy + tuning.kernel_overhead, tuning.launch_interval);
  };
  const auto work_time = [&](const Work& work) {
    const double rate = dense_peak_flops(gpu) * gpu.attainable * tuning.matmul_efficiency;
    return overlapped({work.flops / rate}, streamed(work.bytes, gpu, tuning));
  };
  return std::visit(
      Overloaded{
          [&](const Matmul& matmul) { return launched(matmul_time(matmul, gpu, tuning)); },
          [&](const Attention& attention) { return launched(attention_time(attention, gpu, tuning)); },
          [&](const Work& work) { return launched(work_time(work)); },
          [&](const MemoryPass& pass) {
            return launched(pass.bytes / (gpu.memory_bandwidth * tuning.elementwise_efficiency));
          },
          [&](const HostCopy& copy) { return launched(copy.bytes / (gpu.host_link * host_link_efficiency)); },
          [&](const Timed& timed) {
            return timed.duration + (timed.step_overhead ? tuning.step_overhead : Seconds{});
          }},
      kernel);
}

}  // namespace lockstep::platforms
