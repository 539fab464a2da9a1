// The figures that describe how kernels are built, and hold on every device. build/fit_kernels fits them to
// the forward timings that ai-dynamo/aiconfigurator has published for A100 and H100.
#pragma once

namespace lockstep::platforms {

struct KernelConstants {
  /// Smaller tiles of a product waste less padding but reuse less data. These are relative to 128 × 128.
  double square_tile_efficiency = 1;
  double thin_tile_efficiency = 1;
  /// Filling a tile's pipeline and writing its result take as long as this many 16-bit steps along k.
  double tile_setup_steps = 0;
  /// The share of a last wave's idle time that is lost. Libraries choose among many more tiles than the
  /// model does, and idle cores leave their power to the busy ones.
  double last_wave_loss = 0;

  /// Loading a block of queries, masking its diagonal and writing it back take as long as this many keys.
  double block_setup_keys = 0;
  /// The softmax runs on other units, beside the products. For each score it takes as long as products of
  /// this head dimension at the attainable rate, so it limits only fast kernels and narrow heads.
  double softmax_width = 0;
  /// The share of the longest block's time for which cores stand idle at the end of attention.
  double attention_tail = 0;
};

inline constexpr KernelConstants fitted_kernel_constants = {.square_tile_efficiency = 0.825,
                                                            .thin_tile_efficiency = 0.715,
                                                            .tile_setup_steps = 108,
                                                            .last_wave_loss = 0.269,
                                                            .block_setup_keys = 273,
                                                            .softmax_width = 91,
                                                            .attention_tail = 0.398};

}  // namespace lockstep::platforms
