#include "workloads/layers/passes.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <utility>

#include "common/overloaded.hpp"

namespace lockstep::workloads {
namespace {

constexpr std::string_view tp_stream = "tp";
constexpr std::string_view cp_stream = "cp";
constexpr std::string_view ep_stream = "ep";
constexpr std::string_view of_input = ", input gradient";
constexpr std::string_view of_weights = ", weight gradient";
constexpr std::string_view of_step = ", gradient";

/// For Y = XW, the gradients are dX = dY Wᵀ and dWᵀ = dYᵀ X.
Matmul gradient_of_left(Matmul product) {
  std::swap(product.n, product.k);
  return product;
}

Matmul gradient_of_right(const Matmul& product, bool accumulates) {
  return {product.n,         product.k,         product.m,   product.batch,
          product.precision, product.precision, accumulates, product.grouped};
}

Attention gradient_of(Attention attention) {
  attention.backward = true;
  return attention;
}

Attention repeated(Attention attention, int times) {
  attention.batch *= times;
  return attention;
}

Transfer share_of(Transfer transfer, double fraction) {
  transfer.bytes = transfer.bytes * fraction;
  return transfer;
}

Purpose purpose_of(Group group) {
  return group == Group::Ep ? Purpose::Ep : group == Group::Cp ? Purpose::Cp : Purpose::Tp;
}

const Linear* column_linear(const LayerStep& step) {
  const auto* linear = std::get_if<Linear>(&step.work);
  return linear != nullptr && linear->split == Split::Columns ? linear : nullptr;
}

}  // namespace

void PassWriter::forward(const LayerSteps& steps) {
  for (const LayerStep& step : steps) {
    forward(step);
  }
}

void PassWriter::recompute(const LayerSteps& steps, bool everything) {
  purpose_ = Purpose::Recompute;
  forward(recomputation_of(steps, plan_, batch_, everything).again);
  purpose_ = Purpose::Compute;
}

void PassWriter::backward(const LayerSteps& steps, bool accumulates) {
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    if (const Linear* linear = column_linear(*step); linear != nullptr && plan_.tp > 1) {
      column_gradients(*step, *linear, accumulates);
      continue;
    }
    input_gradient(*step);
    if (const auto* linear = std::get_if<Linear>(&step->work)) {
      if (step->routed && plan_.ep > 1 && plan_.overlaps_experts()) {
        delayed_.emplace_back(&*step, gradient_of_right(linear->product, accumulates));
      } else {
        weight_gradient(*step, *linear, accumulates);
      }
    }
  }
}

void PassWriter::input_gradients(const LayerSteps& steps) {
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    input_gradient(*step);
  }
}

void PassWriter::weight_gradients(const LayerSteps& steps, bool accumulates) {
  // The products that need no gathered input go first, beside the gathers for the others.
  for (const LayerStep& step : steps) {
    if (const Linear* linear = column_linear(step); linear != nullptr && gathers_again()) {
      block_.start(gather_of(step, linear->product), tp_stream);
    }
  }
  for (const LayerStep& step : steps) {
    if (const auto* linear = std::get_if<Linear>(&step.work); linear != nullptr && !column_linear(step)) {
      weight_gradient(step, *linear, accumulates);
    }
  }
  for (const LayerStep& step : steps) {
    if (const Linear* linear = column_linear(step)) {
      if (gathers_again()) {
        block_.wait(tp_stream);
      }
      weight_gradient(step, *linear, accumulates);
    }
  }
}

void PassWriter::forward(const LayerStep& step) {
  if (step.syncs) {
    block_.compute("wait for the experts' sizes", host_sync, purpose_);
  }
  std::visit(
      Overloaded{[&](const Linear& linear) { forward(step, linear); },
                 [&](const Matmul& product) { compute(step, "", product); },
                 [&](const Attention& attention) { compute(step, "", attention); },
                 [&](const RingAttention& ring) { forward(step, ring); },
                 [&](const Elementwise& pass) { compute(step, "", MemoryPass{pass.forward}, step.kernels); },
                 [&](const Exchange& collective) { exchange(step, collective, false); }},
      step.work);
}

void PassWriter::forward(const LayerStep& step, const Linear& linear) {
  // Such a product follows a norm, which writes its result in FP8 at once.
  if (linear.split != Split::Columns || linear.product.precision != Precision::Fp8) {
    cast(step, linear, linear.product.k, linear.split == Split::Columns);
  }
  if (linear.split == Split::Columns) {
    gather_and_multiply(step, "", linear.product);
  } else if (linear.split == Split::Rows) {
    multiply_and_reduce(step, "", linear.product);
  } else {
    compute(step, "", linear.product);
  }
}

/// Passing every block once around the ring is an all-gather. Only the last block's work must follow it.
void PassWriter::forward(const LayerStep& step, const RingAttention& ring) {
  block_.start({"keys and values", CollectiveKind::AllGather, Group::Cp, ring.circulated, Purpose::Cp},
               cp_stream);
  compute(step, "", repeated(ring.block, plan_.cp - 1));
  block_.wait(cp_stream);
  compute(step, ", last block", ring.block);
}

void PassWriter::input_gradient(const LayerStep& step) {
  std::visit(Overloaded{[&](const Linear& linear) { input_gradient(step, linear); },
                        [&](const Matmul& product) {
                          compute(step, ", left gradient", gradient_of_left(product));
                          compute(step, ", right gradient", gradient_of_right(product, false));
                        },
                        [&](const Attention& attention) { compute(step, of_step, gradient_of(attention)); },
                        [&](const RingAttention& ring) { input_gradient(step, ring); },
                        [&](const Elementwise& pass) {
                          compute(step, of_step, MemoryPass{pass.backward}, step.kernels);
                        },
                        [&](const Exchange& collective) { exchange(step, collective, true); }},
             step.work);
}

/// Going backward, the two splits trade their collectives.
void PassWriter::input_gradient(const LayerStep& step, const Linear& linear) {
  cast(step, linear, linear.product.n, linear.split == Split::Rows);
  const Matmul product = gradient_of_left(linear.product);
  if (linear.split == Split::Rows) {
    gather_and_multiply(step, of_input, product);
  } else if (linear.split == Split::Columns) {
    multiply_and_reduce(step, of_input, product);
  } else {
    compute(step, of_input, product);
  }
}

/// The keys and values go round again, and their gradients follow one block behind.
void PassWriter::input_gradient(const LayerStep& step, const RingAttention& ring) {
  block_.start({"keys and values", CollectiveKind::AllGather, Group::Cp, ring.circulated, Purpose::Cp},
               cp_stream);
  compute(step, ", gradient of first block", gradient_of(ring.block));
  block_.start(
      {"key and value gradients", CollectiveKind::ReduceScatter, Group::Cp, ring.circulated, Purpose::Cp},
      cp_stream);
  compute(step, of_step, gradient_of(repeated(ring.block, plan_.cp - 1)));
  block_.wait(cp_stream);
}

/// Here each product can hide a collective that only the other one depends on.
void PassWriter::column_gradients(const LayerStep& step, const Linear& linear, bool accumulates) {
  const Matmul product = gradient_of_left(linear.product);
  cast(step, linear, linear.product.n, false);
  if (gathers_again()) {
    block_.start(gather_of(step, linear.product), tp_stream);
  }
  multiply(step, of_input, product, &Matmul::k);
  if (gathers_again()) {
    block_.wait(tp_stream);
  }

  const Transfer reduction = reduction_of(step, product);
  reorder(step, reduction);
  if (plan_.tp_gradient_overlap.value_or(plan_.tp_overlap && !plan_.uses_dtensor())) {
    block_.start(reduction, tp_stream);
    weight_gradient(step, linear, accumulates);
    block_.wait(tp_stream);
  } else {
    block_.run(reduction);
    weight_gradient(step, linear, accumulates);
  }
}

void PassWriter::weight_gradient(const LayerStep& step, const Linear& linear, bool accumulates) {
  multiply(step, of_weights, gradient_of_right(linear.product, accumulates), &Matmul::m);
}

void PassWriter::write_delayed_gradients() {
  for (const auto& [step, product] : std::exchange(delayed_, {})) {
    compute(*step, of_weights, product);
  }
}

void PassWriter::compute(const LayerStep& step, std::string_view suffix, Kernel kernel, int kernels) {
  if (kernel == Kernel{MemoryPass{}}) {
    return;
  }
  const Launch launch = {kernels, batch_.cuda_graphs && !step.dynamic};
  if (auto* product = std::get_if<Matmul>(&kernel)) {
    product->block_scaled = product->precision == Precision::Fp8 && scales_blocks(*product);
    product->launch = launch;
  } else if (auto* pass = std::get_if<MemoryPass>(&kernel)) {
    *pass = {pass->bytes, batch_.compiled, launch};
  } else {
    std::get<Attention>(kernel).launch = launch;
  }
  block_.compute(std::string(step.name).append(suffix), kernel, purpose_,
                 step.routed ? expert_load_ : std::nullopt);
}

void PassWriter::exchange(const LayerStep& step, const Exchange& exchange, bool backward) {
  const std::optional<CollectiveKind> kind = backward ? exchange.backward : exchange.forward;
  if (!kind) {
    return;
  }
  const Bytes bytes = backward ? exchange.backward_bytes.value_or(exchange.bytes) : exchange.bytes;
  Transfer transfer = {std::string(step.name), *kind, exchange.group, bytes, purpose_of(exchange.group)};
  const bool moves_tokens = exchange.routing != Exchange::Routing::None;
  if (moves_tokens && kind == CollectiveKind::AllToAll) {
    const bool to_experts = (exchange.routing == Exchange::Routing::ToExperts) != backward;
    (to_experts ? transfer.received_load : transfer.sent_load) = expert_load_;
    transfer.routing = exchange.tokens;
    if (transfer.routing) {
      transfer.routing->combines = !to_experts;
    }
  }
  if (exchange.group != Group::Ep || !plan_.overlaps_experts() || !batch_.training) {
    block_.run(transfer);
    return;
  }
  const std::string_view event =
      backward || purpose_ == Purpose::Recompute ? backward_tokens : forward_tokens;
  block_.start(transfer, ep_stream, event);
  if (moves_tokens) {
    write_delayed_gradients();
    block_.wait(event);
  }
}

bool PassWriter::scales_blocks(const Matmul& product) const {
  return product.precision == Precision::Fp4 ||
         (product.precision == Precision::Fp8 && batch_.scaling != Scaling::Tensor);
}

void PassWriter::cast(const LayerStep& step, const Linear& linear, std::int64_t width, bool between_regions) {
  const Precision precision = linear.product.precision;
  // Inference engines have the kernel before a product write its result narrow.
  if (!batch_.training || !is_narrow_float(precision)) {
    return;
  }
  const double tokens = static_cast<double>(linear.product.m) * linear.product.batch;
  const double values = tokens * width / (between_regions && gathers_inputs() ? plan_.tp : 1);
  // The weights' gradient needs a second copy, transposed. FP4 first reads the input to find a scale for all
  // of it, and the scales of blocks take one more kernel to put in the order that the product reads.
  const int reads = precision == Precision::Fp4 ? 2 : 1;
  compute(step, ", cast",
          MemoryPass{values * (reads * element_size(batch_.activations) + 2 * element_size(precision))},
          reads + (scales_blocks(linear.product) ? 1 : 0));
}

void PassWriter::multiply(const LayerStep& step, std::string_view suffix, const Matmul& product,
                          std::int64_t Matmul::*outputs) {
  const auto matrices = std::ranges::count_if(step.matrices, [](double share) { return share > 0; });
  if (!plan_.uses_dtensor() || matrices == 1) {
    compute(step, suffix, product);
    return;
  }
  for (const double share : std::span(step.matrices).first(matrices)) {
    Matmul part = product;
    part.*outputs = std::max<std::int64_t>(1, std::llround(product.*outputs * share));
    compute(step, suffix, part);
  }
  if (outputs == &Matmul::k) {
    const Bytes result = static_cast<double>(product.m) * product.n * element_size(batch_.activations);
    // A compiler adds them all in one kernel. Autograd alone adds two at a time.
    const double passes = batch_.compiled ? matrices + 1 : 3 * (matrices - 1);
    compute(step, ", sum of input gradients", MemoryPass{passes * result});
  }
}

void PassWriter::reorder(const LayerStep& step, const Transfer& transfer) {
  if (plan_.uses_dtensor() && plan_.sequence_parallel && batch_.sequences > 1) {
    compute(step, ", reorder", MemoryPass{2 * transfer.bytes});
  }
}

/// With overlap the product runs in tp pieces, each as its tokens arrive: all but one piece's worth of the
/// transfer is hidden.
void PassWriter::gather_and_multiply(const LayerStep& step, std::string_view suffix, const Matmul& product) {
  const Transfer gather = gather_of(step, product);
  if (gathers_inputs() && plan_.tp_overlap) {
    block_.run(share_of(gather, 1.0 / plan_.tp));
    block_.start(share_of(gather, 1 - 1.0 / plan_.tp), tp_stream);
    multiply(step, suffix, product, &Matmul::n);
    block_.wait(tp_stream);
    return;
  }
  if (gathers_inputs()) {
    block_.run(gather);
    reorder(step, gather);
  }
  multiply(step, suffix, product, &Matmul::n);
}

void PassWriter::multiply_and_reduce(const LayerStep& step, std::string_view suffix, const Matmul& product) {
  const Transfer reduction = reduction_of(step, product);
  if (plan_.tp > 1 && plan_.tp_overlap) {
    block_.start(share_of(reduction, 1 - 1.0 / plan_.tp), tp_stream);
    multiply(step, suffix, product, &Matmul::k);
    block_.wait(tp_stream);
    block_.run(share_of(reduction, 1.0 / plan_.tp));
    if (plan_.uses_dtensor()) {
      // PyTorch's overlapped reduction only exchanges the ranks' pieces. One more kernel adds them up.
      compute(step, ", sum of pieces", MemoryPass{reduction.bytes * (1 + 1.0 / plan_.tp)});
    }
  } else {
    multiply(step, suffix, product, &Matmul::k);
    reorder(step, reduction);
    block_.run(reduction);
  }
}

/// Inputs are gathered after their cast, in the product's own precision.
Transfer PassWriter::gather_of(const LayerStep& step, const Matmul& product) const {
  const Bytes bytes = static_cast<double>(product.m) * product.k * element_size(product.precision);
  return {std::string(step.name) + ", gather", CollectiveKind::AllGather, Group::Tp, bytes, Purpose::Tp};
}

Transfer PassWriter::reduction_of(const LayerStep& step, const Matmul& product) const {
  const Bytes bytes = static_cast<double>(product.m) * product.n * element_size(batch_.activations);
  const auto kind = plan_.sequence_parallel ? CollectiveKind::ReduceScatter : CollectiveKind::AllReduce;
  return {std::string(step.name) + ", reduce", kind, Group::Tp, bytes, Purpose::Tp};
}

}  // namespace lockstep::workloads
