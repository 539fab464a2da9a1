#include "workloads/training/training.hpp"

#include <numeric>

namespace lockstep::workloads {

namespace {

void describe_kernels(Keys& keys, Training& training) {
  keys.add(
      "scaling", training.scaling, Scaling::Tensor,
      "How FP8 values are scaled: with one factor for each `tensor`, for each `block` of 128 or more, or "
      "for every 32 values (`mx`) (Megatron's `--fp8-recipe`)");
  keys.add(
      "attention_precision", training.attention_precision, Precision::Bf16,
      "Set this to fp8 to run attention's own matrix multiplies in FP8. With bf16 they use the 16-bit or "
      "32-bit format of the rest");
  keys.add("dispatch_precision", training.dispatch_precision, Precision::Bf16,
           "Set this to fp8 to send tokens to their experts in FP8. With bf16 they keep their format. The "
           "results always come back wide");
  keys.add("moment_precision", training.moment_precision, Precision::Fp32,
           "The number format of Adam's two moments (Megatron's `--exp-avg-dtype` and `--exp-avg-sq-dtype`)");
  keys.add("narrow_weights", training.narrow_weights, true,
           "With fp8 or fp4, store and gather the layers' weights in that format, without a 16-bit copy "
           "(Megatron's `--fp8-param-gather`)");
  keys.add(
      "cuda_graphs", training.cuda_graphs, false,
      "Launch the layers' kernels from CUDA graphs, so that they never wait for the CPU. The experts' own "
      "kernels are left out unless `capacity_factor` fixes their sizes");
  keys.add("compiled", training.compiled, false,
           "Fuse normalisations, activation functions and other elementwise work, as `torch.compile` does");
  keys.optional("document_length", training.document_length,
                "Each sequence is packed from documents of this many tokens, and attention stays inside each "
                "(Megatron's `--reset-attention-mask`). By default a sequence is one document",
                between(1, 1 << 26));
}

}  // namespace

void describe(Keys& keys, Training& training) {
  keys.require("global_batch", training.global_batch,
               "The number of sequences in one step, across all GPUs (Megatron's `--global-batch-size`)",
               between(1, 1 << 30));
  keys.require("seq_len", training.seq_len,
               "The number of tokens in each sequence (Megatron's `--seq-length`)", between(1, 1 << 26));
  keys.optional("tokens", training.tokens,
                "The number of tokens to train on in the whole run (Megatron's `--train-samples` times the "
                "sequence length). Without this key, only one step is simulated",
                at_least(1));
  keys.add("precision", training.precision, Precision::Bf16,
           "The number format to compute in: fp32, fp16 or bf16 (Megatron's `--fp16` and `--bf16`). With "
           "fp8 or fp4, the layers' matrix multiplies use that and the rest uses bf16 (`--fp8-format`, "
           "`--fp4-format`)");
  keys.add("gradient_precision", training.gradient_precision, Precision::Fp32,
           "The number format in which gradients are accumulated and reduced: fp32, fp16 or bf16 (Megatron's "
           "`--accumulate-allreduce-grads-in-fp32` and `--grad-reduce-in-bf16`)");
  keys.add("attention", training.attention, AttentionKernel::Flash,
           "How attention is computed. `flash` is one fused kernel. `unfused` is several kernels, which "
           "write the attention scores to memory (Megatron's `--attention-backend`)");
  keys.optional(
      "dropout", training.dropout,
      "Apply dropout to the residual connections, and to the scores of unfused attention (Megatron's "
      "`--hidden-dropout` and `--attention-dropout`). By default it is on only with unfused attention");
  keys.optional("fused_loss", training.fused_loss,
                "Use a fused cross-entropy loss, which passes over the logits four times instead of eight "
                "(Megatron's `--cross-entropy-loss-fusion`). By default it is on only with flash attention");
  keys.optional("capacity_factor", training.capacity_factor,
                "Pad or drop tokens so that each expert gets this multiple of an even share (Megatron's "
                "`--moe-expert-capacity-factor` with `--moe-pad-expert-input-to-capacity`). By default no "
                "token is padded or dropped",
                between(0.01, 1024));
  keys.add("expert_imbalance", training.expert_imbalance, 0.0,
           "How unevenly tokens are routed: the standard deviation of the number that an expert gets, as a "
           "fraction of the mean. The numbers are drawn at random from `seed`, and differ by layer",
           between(0, 10));
  keys.optional("expert_load", training.expert_load,
                "The relative number of tokens that each rank of an expert-parallel group gets, such as [2, "
                "1, 1, 1]. Use it instead of `expert_imbalance`",
                at_least(0));
  keys.add(
      "balanced_routing", training.balanced_routing, true,
      "Every expert gets the same number of tokens, as in most benchmarks (Megatron's "
      "`--moe-router-force-load-balancing`). If false, the experts have the imbalance that is usual for a "
      "real router, unless `expert_imbalance` or `expert_load` gives it");
  describe_kernels(keys, training);
}

int padded_seq_len(const Plan& plan, const Training& training) {
  // A ring deals each rank two pieces, one from each end, so that the causal mask leaves all the same work.
  const int pieces = plan.cp > 1 && plan.cp_exchange != CpExchange::AllToAll ? 2 : 1;
  const std::int64_t multiple =
      std::int64_t{plan.cp} * std::lcm(pieces, plan.sequence_parallel ? plan.tp : 1);
  return static_cast<int>((training.seq_len + multiple - 1) / multiple * multiple);
}

int micro_batches(const Plan& plan, const Training& training) {
  return training.global_batch / *plan.dp / plan.micro_batch;
}

}  // namespace lockstep::workloads
