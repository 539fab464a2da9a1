// The largest dimensions that a model may have. They are far above any real model's, and low enough that
// products of two dimensions and a batch stay within 64 bits.
#pragma once

namespace lockstep::workloads::model_limits {

constexpr int most_layers = 4096;
constexpr int most_heads = 1 << 14;
constexpr int widest_head = 1 << 14;
constexpr int widest = 1 << 22;
constexpr int most_tokens = 1 << 26;
constexpr int most_experts = 1 << 20;

}  // namespace lockstep::workloads::model_limits
