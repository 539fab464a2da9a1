#include "platforms/kernel_time.hpp"

#include <cmath>

#include "common/input/files.hpp"
#include "common/input/presets.hpp"
#include "common/input/table.hpp"
#include "platforms/gpus.hpp"
#include "platforms/software.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::platforms {
namespace {

using test::near;

/// On an H100 whose software costs nothing, unless `tuning` says otherwise.
double seconds(const Kernel& kernel, const Tuning& tuning = {}) {
  static const Gpu h100 = gpu_named("h100-sxm");
  return kernel_time(kernel, h100, tuning).value;
}

double rate(const Kernel& kernel) {
  return model_flops(kernel) / seconds(kernel);
}

Attention prompt(std::int64_t length) {
  return {.batch = 8,
          .heads = 32,
          .kv_heads = 32,
          .queries = length,
          .keys = length,
          .head_dim = 128,
          .value_dim = 128};
}

/// The mean absolute error over the 16-bit rows of a file of timings.
template <class KernelOf>
double sample_error(const std::string& file, const Gpu& gpu, const Tuning& tuning, KernelOf kernel_of) {
  const std::string path = test::sample_file("kernels/" + file);
  const Table table(read_text(path), file, {"time_us"});
  double total = 0;
  int rows = 0;
  for (const Table::Row& row : table.rows()) {
    if (table.text(row, "dtype") != "fp8") {
      const auto cell = [&](const char* column) {
        return static_cast<std::int64_t>(*table.number(row, column));
      };
      total += std::abs(
          kernel_time(kernel_of(cell), gpu, tuning) / microsecond / *table.number(row, "time_us") - 1);
      ++rows;
    }
  }
  return total / rows;
}

}  // namespace

TEST_CASE("Ideal software runs matrix work at the peak and the rest for free", "[kernel]") {
  const Tuning ideal{.ideal = true};
  CHECK_THAT(seconds(Matmul{100, 200, 300, 2}, ideal), near(2.0 * 100 * 200 * 300 * 2 / 989e12));
  CHECK_THAT(seconds(Matmul{100, 200, 300, 1, Precision::Fp8, Precision::Fp8}, ideal),
             near(2.0 * 100 * 200 * 300 / 1979e12));
  CHECK_THAT(seconds(prompt(1000), ideal), near(4.0 * 8 * 32 * 1000 * 1000 * 128 / 989e12));
  CHECK_THAT(seconds(Work{989e12, gigabyte}, ideal), near(1));
  CHECK(seconds(MemoryPass{gigabyte}, ideal) == 0);
  CHECK_THAT(seconds(HostCopy{63 * gigabyte}, ideal), near(1));
  CHECK(seconds(Timed{{3}}, ideal) == 3);
}

TEST_CASE("A huge matrix multiply reaches the best measured rate, times the software's share", "[kernel]") {
  const Matmul huge{65536, 65536, 65536};
  CHECK_THAT(rate(huge), near(795e12, 0.01));
  CHECK_THAT(seconds(huge, {.matmul_efficiency = 0.5}), near(2 * seconds(huge), 0.001));
  CHECK(seconds(huge, {.fp8_efficiency = 0.5}) == seconds(huge));
}

TEST_CASE("Shape costs a matrix multiply its padding, its last wave and its short sums", "[kernel]") {
  // 12 by 11 tiles fill the H100's 132 cores exactly.
  const Matmul one_wave{12 * 128, 11 * 128, 16384};
  CHECK(rate(Matmul{12 * 128, 11 * 128 + 1, 16384}) < 0.9 * rate(one_wave));
  const double setup = fitted_kernel_constants.tile_setup_steps;
  CHECK_THAT(rate(Matmul{8192, 8192, 1024}) / rate(Matmul{8192, 8192, 8192}),
             near((1 + setup / 8192) / (1 + setup / 1024), 0.01));
  CHECK(seconds(Matmul{.m = 8192, .n = 8192, .k = 1024, .accumulates = true}) >
        seconds(Matmul{8192, 8192, 1024}));
}

TEST_CASE("Decoding takes the time to read the weights and the cache", "[kernel]") {
  constexpr double bandwidth = 3350e9;
  CHECK_THAT(seconds(Matmul{1, 16384, 16384}), near(2.0 * 16384 * 16384 / bandwidth, 0.02));
  CHECK_THAT(seconds(Matmul{.m = 1, .n = 16384, .k = 16384, .weights = Precision::Int4}),
             near(0.5 * 16384 * 16384 / bandwidth, 0.15));

  Attention decode = prompt(8192);
  decode.queries = 1;
  decode.kv_heads = 8;
  const double cache_bytes = 8.0 * 8 * 8192 * 256 * 2;
  CHECK_THAT(seconds(decode), near(cache_bytes / bandwidth, 0.02));
  decode.cache = Precision::Fp8;
  CHECK_THAT(seconds(decode), near(cache_bytes / 2 / bandwidth, 0.02));
  decode.window = 4096;
  CHECK_THAT(seconds(decode), near(cache_bytes / 4 / bandwidth, 0.02));
}

TEST_CASE("Attention skips what the causal mask and the window hide", "[kernel]") {
  const Attention causal = prompt(131072);
  Attention full = causal;
  full.causal = false;
  Attention windowed = causal;
  windowed.window = 65536;
  CHECK_THAT(seconds(causal), near(seconds(full) / 2, 0.01));
  CHECK_THAT(seconds(windowed), near(seconds(full) * 3 / 8, 0.01));
}

TEST_CASE("The softmax holds back narrow heads, but only in a fast kernel", "[kernel]") {
  const Attention wide = prompt(131072);
  Attention narrow = wide;
  narrow.head_dim = narrow.value_dim = 64;
  const Tuning slow{.attention_efficiency = 0.1};
  CHECK_THAT(seconds(narrow, slow), near(seconds(wide, slow) / 2, 0.01));
  CHECK(seconds(narrow) > 0.6 * seconds(wide));
}

TEST_CASE("A small kernel costs its launch", "[kernel]") {
  const Tuning tuning{
      .elementwise_efficiency = 0.5, .kernel_overhead = 3 * microsecond, .launch_interval = 20 * microsecond};
  CHECK_THAT(seconds(MemoryPass{{1024}}, tuning), near(20e-6));
  CHECK_THAT(seconds(MemoryPass{3350 * gigabyte}, tuning), near(2 + 3e-6));
  CHECK(seconds(Matmul{0, 64, 64}, tuning) == 0);
  CHECK(seconds(Timed{microsecond}, tuning) == 1e-6);
}

TEST_CASE("The kernel model matches measured GEMM and attention times", "[kernel][.samples]") {
  struct Bench {
    std::string gpu;
    std::string suffix;
    double matmul, streaming, attention, matmul_overhead_us, attention_overhead_us;
  };
  const Bench bench = GENERATE(Bench{"a100-80gb", "_a100_sxm80.csv", 0.97, 0.75, 0.71, 5, 7},
                               Bench{"h100-sxm", "_h100_sxm80.csv", 1.03, 0.84, 0.98, 3, 11});
  Tuning tuning{.matmul_efficiency = bench.matmul,
                .attention_efficiency = bench.attention,
                .streaming_efficiency = bench.streaming,
                .kernel_overhead = bench.matmul_overhead_us * microsecond};
  const auto matmul = sample_error("gemm" + bench.suffix, gpu_named(bench.gpu), tuning, [](auto cell) {
    return Matmul{cell("m"), cell("n"), cell("k")};
  });
  tuning.kernel_overhead = bench.attention_overhead_us * microsecond;
  const auto attention =
      sample_error("attention_fwd" + bench.suffix, gpu_named(bench.gpu), tuning, [](auto cell) {
        return Attention{cell("batch"), cell("heads"),    cell("kv_heads"), cell("seq"),
                         cell("seq"),   cell("head_dim"), cell("head_dim")};
      });
  CHECK(matmul < 0.10);
  CHECK(attention < 0.10);
}

}  // namespace lockstep::platforms
