#include "platforms/kernel_time.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/overloaded.hpp"
#include "platforms/gpu.hpp"
#include "platforms/software.hpp"

namespace lockstep::platforms {
namespace {

/// A block of the product that one core computes.
struct Tile {
  double rows;
  double columns;
  double efficiency;
};

/// Adding a tile's result to an FP32 matrix moves four times the bytes. An estimate of what that costs.
constexpr double accumulating_setup = 2;
/// Idle cores are given slices of k (or of the keys), but none shorter than this.
constexpr double shortest_slice = 512;

/// Fused attention gives each core a block of queries, padded to the matrix unit's height.
constexpr double query_block = 128;
constexpr double query_padding = 16;
constexpr double head_padding = 32;
/// The backward pass has five products to the forward's two, and runs them at about 0.85 of its rate
/// (FlashAttention-2, arXiv 2307.08691, has the count; the rate is an estimate).
constexpr double backward_cost = 2.5 / 0.85;
/// It computes the softmax again, and then its gradient.
constexpr double backward_softmax_cost = 2;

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

double narrow_efficiency(Precision precision, const Tuning& tuning) {
  return (element_size(precision) < Bytes{2} ? tuning.fp8_efficiency : 1) *
         (precision == Precision::Fp4 ? tuning.fp4_efficiency : 1);
}

/// FLOP/s of a matrix multiply too large for its shape to matter.
double sustained_rate(Precision precision, const Gpu& gpu, const Tuning& tuning) {
  return peak(gpu, precision) * gpu.attainable * tuning.matmul_efficiency *
         narrow_efficiency(precision, tuning);
}

Seconds streamed(Bytes bytes, const Gpu& gpu, const Tuning& tuning) {
  return bytes / (gpu.memory_bandwidth * tuning.streaming_efficiency);
}

/// The FLOPs that the whole GPU could have done in the time that `matmul` takes in such tiles.
double flops_in_tiles(const Matmul& matmul, const Tile& tile, const Gpu& gpu,
                      const KernelConstants& constants) {
  const auto k = static_cast<double>(matmul.k);
  const double count = static_cast<double>(matmul.batch) *
                       std::ceil(static_cast<double>(matmul.m) / tile.rows) *
                       std::ceil(static_cast<double>(matmul.n) / tile.columns);
  const double cuts = slices(count, k, gpu);
  const double exact_waves = count * cuts / gpu.cores;
  const double waves =
      std::max(1.0, std::lerp(exact_waves, std::ceil(exact_waves), constants.last_wave_loss));
  const double setup = constants.tile_setup_steps * (matmul.accumulates ? accumulating_setup : 1) *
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

Seconds matmul_time(const Matmul& matmul, const Gpu& gpu, const Tuning& tuning,
                    const KernelConstants& constants) {
  if (model_flops(matmul) == 0) {
    return {};
  }
  double flops = std::numeric_limits<double>::infinity();
  for (const Tile& tile :
       {Tile{128, 128, 1}, Tile{64, 64, constants.square_tile_efficiency},
        Tile{16, 64, constants.thin_tile_efficiency}, Tile{64, 16, constants.thin_tile_efficiency}}) {
    flops = std::min(flops, flops_in_tiles(matmul, tile, gpu, constants));
  }
  const double rate = sustained_rate(matmul.precision, gpu, tuning) *
                      (matmul.block_scaled ? tuning.block_scaling_efficiency : 1);
  const double further_experts = matmul.grouped ? static_cast<double>(matmul.batch - 1) : 0;
  return overlapped({flops / rate}, streamed(bytes_moved(matmul), gpu, tuning)) +
         further_experts * tuning.expert_overhead;
}

/// The scores that the whole GPU could have computed in the time of the forward pass.
double scores_in_blocks(const Attention& attention, const Gpu& gpu, const KernelConstants& constants) {
  // The heads that share keys are stacked, which is what makes grouped queries cheap to decode.
  const auto groups = static_cast<double>(attention.batch) * static_cast<double>(attention.kv_heads);
  const double rows = static_cast<double>(attention.queries) * static_cast<double>(attention.heads) /
                      static_cast<double>(attention.kv_heads);
  const double block_rows = std::min(query_block, round_up(rows, query_padding));
  const double blocks = groups * std::ceil(rows / block_rows);

  const auto longest = static_cast<double>(attention.most_keys_seen());
  const double cuts = rows < query_block ? slices(blocks, longest, gpu) : 1;
  const double setup = constants.block_setup_keys * block_rows / query_block;
  const double tail = constants.attention_tail * gpu.cores * (longest / cuts + setup);
  return block_rows * (blocks * (attention.mean_keys_seen() + cuts * setup) + tail);
}

Bytes bytes_moved(const Attention& attention) {
  const auto queries = static_cast<double>(attention.queries);
  const double keys_read = std::min(static_cast<double>(attention.keys),
                                    static_cast<double>(attention.most_keys_seen()) + queries);
  const Bytes per_dimension =
      queries * static_cast<double>(attention.heads) * element_size(attention.precision) +
      keys_read * static_cast<double>(attention.kv_heads) * element_size(attention.cache);
  return static_cast<double>(attention.batch) *
         static_cast<double>(attention.head_dim + attention.value_dim) * per_dimension;
}

Seconds attention_time(const Attention& attention, const Gpu& gpu, const Tuning& tuning,
                       const KernelConstants& constants) {
  if (model_flops(attention) == 0) {
    return {};
  }
  const double width = (round_up(static_cast<double>(attention.head_dim), head_padding) +
                        round_up(static_cast<double>(attention.value_dim), head_padding)) /
                       2;
  const double per_dimension = 4 * scores_in_blocks(attention, gpu, constants) / gpu.attainable;
  const double product_rate = peak(gpu, attention.precision) * tuning.attention_efficiency *
                              narrow_efficiency(attention.precision, tuning);
  // Narrower operands do not speed up the softmax.
  const double softmax_rate =
      std::min(peak(gpu, attention.precision), dense_peak_flops(gpu)) * gpu.exponential_rate;
  const Seconds products{per_dimension * width / product_rate};
  const Seconds softmax{per_dimension * constants.softmax_width / softmax_rate};
  const Seconds reading = streamed(bytes_moved(attention), gpu, tuning);
  if (!attention.backward) {
    return overlapped(overlapped(products, softmax), reading);
  }
  return overlapped(overlapped(products * backward_cost, softmax * backward_softmax_cost),
                    reading * backward_cost);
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

Seconds kernel_time(const Kernel& kernel, const Gpu& gpu, const Tuning& tuning,
                    const KernelConstants& constants) {
  if (tuning.ideal) {
    return ideal_time(kernel, gpu);
  }
  const auto launched = [&](Seconds busy, Launch launch = {}) {
    const Seconds on_host = launch.graphed ? Seconds{} : launch.kernels * tuning.launch_interval;
    return busy == Seconds{} ? busy : std::max(busy + launch.kernels * tuning.kernel_overhead, on_host);
  };
  const auto work_time = [&](const Work& work) {
    const double rate = dense_peak_flops(gpu) * gpu.attainable * tuning.matmul_efficiency;
    return overlapped({work.flops / rate}, streamed(work.bytes, gpu, tuning));
  };
  return std::visit(
      Overloaded{
          [&](const Matmul& matmul) {
            return launched(matmul_time(matmul, gpu, tuning, constants), matmul.launch);
          },
          [&](const Attention& attention) {
            return launched(attention_time(attention, gpu, tuning, constants), attention.launch);
          },
          [&](const Work& work) { return launched(work_time(work)); },
          [&](const MemoryPass& pass) {
            const double efficiency =
                std::max(tuning.elementwise_efficiency, pass.compiled ? tuning.streaming_efficiency : 0);
            return launched(pass.bytes / (gpu.memory_bandwidth * efficiency), pass.launch);
          },
          [&](const HostCopy& copy) { return launched(copy.bytes / (gpu.host_link * host_link_efficiency)); },
          [&](const Timed& timed) {
            return timed.duration + (timed.step_overhead ? tuning.step_overhead : Seconds{}) +
                   (timed.host_sync ? tuning.host_sync : Seconds{});
          }},
      kernel);
}

}  // namespace lockstep::platforms
