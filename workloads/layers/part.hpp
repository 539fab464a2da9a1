// The kinds of building block of a model. All of a model's parts of one kind are alike.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "workloads/model/model.hpp"

namespace lockstep::workloads {

/// A position in `part_kinds`. The rarer kinds of layer have no name here: part_of_layer gives them.
enum class Part {
  Embedding,
  Layer,
  WindowLayer,
  ExpertLayer,
  ExpertWindowLayer,
  Head,
  /// What comes before and after each layer of multi-token prediction.
  PredictionInput,
  PredictionHead,
};

struct PartKind {
  const char* name;
  std::optional<LayerKind> layer;
};

inline constexpr auto part_kinds = std::to_array<PartKind>({
    {"embedding", {}},
    {"layer", LayerKind{Mixer::Attention, FeedForward::Dense}},
    {"windowed layer", LayerKind{Mixer::Window, FeedForward::Dense}},
    {"expert layer", LayerKind{Mixer::Attention, FeedForward::Experts}},
    {"windowed expert layer", LayerKind{Mixer::Window, FeedForward::Experts}},
    {"head", {}},
    {"prediction input", {}},
    {"prediction head", {}},
    {"attention alone", LayerKind{Mixer::Attention, FeedForward::None}},
    {"windowed attention alone", LayerKind{Mixer::Window, FeedForward::None}},
    {"chunked layer", LayerKind{Mixer::Chunked, FeedForward::Dense}},
    {"chunked expert layer", LayerKind{Mixer::Chunked, FeedForward::Experts}},
    {"chunked mixer alone", LayerKind{Mixer::Chunked, FeedForward::None}},
    {"linear-attention layer", LayerKind{Mixer::Linear, FeedForward::Dense}},
    {"linear-attention expert layer", LayerKind{Mixer::Linear, FeedForward::Experts}},
    {"linear-attention mixer alone", LayerKind{Mixer::Linear, FeedForward::None}},
    {"state-space layer", LayerKind{Mixer::StateSpace, FeedForward::Dense}},
    {"state-space expert layer", LayerKind{Mixer::StateSpace, FeedForward::Experts}},
    {"state-space mixer alone", LayerKind{Mixer::StateSpace, FeedForward::None}},
    {"cross-attention layer", LayerKind{Mixer::Cross, FeedForward::Dense}},
    {"cross-attention expert layer", LayerKind{Mixer::Cross, FeedForward::Experts}},
    {"cross-attention mixer alone", LayerKind{Mixer::Cross, FeedForward::None}},
    {"mlp alone", LayerKind{Mixer::None, FeedForward::Dense}},
    {"experts alone", LayerKind{Mixer::None, FeedForward::Experts}},
});

constexpr auto names(Part) {
  std::array<const char*, part_kinds.size()> all{};
  std::ranges::transform(part_kinds, all.begin(), &PartKind::name);
  return all;
}

/// Nothing if the part is no layer.
constexpr std::optional<LayerKind> kind_of(Part part) {
  return part_kinds[static_cast<size_t>(part)].layer;
}

constexpr bool is_layer(Part part) {
  return kind_of(part).has_value();
}

constexpr bool has_experts(Part part) {
  return is_layer(part) && kind_of(part)->feed_forward == FeedForward::Experts;
}

/// `index` counts from 0.
inline Part part_of_layer(const Model& model, int index) {
  const std::optional<LayerKind> kind = kind_of_layer(model, index);
  return static_cast<Part>(std::ranges::find(part_kinds, kind, &PartKind::layer) - part_kinds.begin());
}

}  // namespace lockstep::workloads
