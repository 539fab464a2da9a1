// What the libraries that move tokens to experts send and hold.
#pragma once

#include "workloads/trace/trace.hpp"

namespace lockstep::workloads {

/// One copy of a token. In FP8 it carries an FP32 scale for every 128 values.
constexpr Bytes copy_size(std::int64_t hidden, Precision precision) {
  constexpr double scales = 4.0 / 128;
  return static_cast<double>(hidden) * element_size(precision) *
         (precision == Precision::Fp8 ? 1 + scales : 1);
}

/// DeepEP's own benchmarks use 24, and Megatron gives HybridEP 32.
constexpr int usual_sms(TokenLibrary library) {
  return library == TokenLibrary::HybridEp ? 32 : 24;
}

/// Before a dispatch, HybridEP gathers a byte for every token and expert from all of the group's `ranks`.
constexpr Bytes routing_map_size(const TokenRouting& routing, int ranks) {
  return {static_cast<double>(routing.tokens) * routing.experts * ranks};
}

}  // namespace lockstep::workloads
