// The FLOPs and bytes of each kind of parallelism, against counts made by hand.
#include <algorithm>
#include <numeric>

#include "support/test.hpp"
#include "workloads/layers/model_counts.hpp"
#include "workloads/training/training_case.hpp"

namespace lockstep::test {
namespace {

using namespace workloads;
using enum CollectiveKind;
using T = TrainingCase;

constexpr double flops_per_token = 3 * T::layers * (2 * T::w + 4 * T::s * T::h) + 6 * T::vocab * T::h;
/// One sequence's hidden state in 16 bits.
constexpr double state = 2 * T::s * T::h;
/// The gradient norm's all-reduce.
constexpr double norm = 4;

double flops_of_all_ranks(const Trace& trace) {
  double sum = 0;
  for (int rank = 0; rank < trace.ranks(); ++rank) {
    sum += flops(trace, rank);
  }
  return sum;
}

double sent(const Trace& trace, int rank) {
  return sum_over<Send>(trace, rank, [](const auto&, const Send& send) { return send.bytes.value; });
}

const std::vector<std::vector<int>>& groups(const Trace& trace, const std::string& name) {
  const auto found =
      std::find_if(trace.communicators.begin(), trace.communicators.end(),
                   [&](const Communicator& communicator) { return communicator.name == name; });
  REQUIRE(found != trace.communicators.end());
  return found->groups;
}

TrainingCase mixture(int gpus, int ep) {
  TrainingCase job(gpus);
  job.model.experts = 8;
  job.model.top_k = 2;
  job.plan.ep = ep;
  return job;
}

TEST_CASE("one GPU does the model's FLOPs and talks to nobody", "[training]") {
  TrainingCase job;
  job.training.attention = GENERATE(AttentionKernel::Flash, AttentionKernel::Unfused);
  job.training.precision = GENERATE(Precision::Fp32, Precision::Bf16, Precision::Fp8);
  job.plan.zero = GENERATE(0, 3);
  const Trace trace = job.trace();
  CHECK_THAT(flops(trace, 0), near(T::s * flops_per_token));
  CHECK_THAT(training_flops_per_token(job.model, T::s), near(flops_per_token));
  CHECK(trace.communicators.empty());
}

TEST_CASE("no plan adds or loses model FLOPs", "[training]") {
  TrainingCase job(16);
  job.plan.tp = GENERATE(1, 2);
  job.plan.cp = GENERATE(1, 2);
  job.plan.pp = 2;
  job.plan.virtual_stages = GENERATE(1, 3);
  job.plan.schedule = GENERATE(Schedule::Gpipe, Schedule::OneForwardOneBackward, Schedule::ZeroBubble);
  job.plan.cp_exchange = GENERATE(CpExchange::Ring, CpExchange::AllGather, CpExchange::AllToAll);
  job.plan.tp_overlap = GENERATE(false, true);
  CHECK_THAT(flops_of_all_ranks(job.trace()), near(16 * T::s * flops_per_token));
}

TEST_CASE("DTensor does the same FLOPs with more copies, and keeps what Megatron gathers again",
          "[training]") {
  const int sequences = GENERATE(1, 2);
  TrainingCase megatron(4);
  megatron.plan.tp = 4;
  megatron.plan.micro_batch = megatron.training.global_batch = sequences;
  TrainingCase dtensor = megatron;
  dtensor.plan.dtensor = true;
  const auto copied = [](const Trace& trace) {
    return sum_over<Compute>(trace, 0, [](const auto&, const Compute& compute) {
      const auto* pass = std::get_if<MemoryPass>(&compute.kernel);
      return pass != nullptr ? pass->bytes.value : 0;
    });
  };
  const Trace usual = megatron.trace();
  const Trace trace = dtensor.trace();
  // Each layer has two products that gather their input, and so has the head.
  const double gathering = 2 * T::layers + 1;
  CHECK_THAT(flops(trace, 0), near(flops(usual, 0)));
  CHECK_THAT(bytes(usual, 0, "tp", AllGather) - bytes(trace, 0, "tp", AllGather),
             near(gathering * sequences * state));
  // Two additions of three operands join the gradients of queries, keys and values. A reordering reads and
  // writes the state, at eight collectives of a layer and two of the head.
  const double sums = T::layers * 2 * 3;
  const double reorderings = sequences > 1 ? 2 * (8 * T::layers + 2) : 0;
  CHECK_THAT(copied(trace) - copied(usual), near((sums + reorderings) * sequences * state));
  CHECK_THAT((dtensor.memory()[0].activations - megatron.memory()[0].activations).value,
             near(gathering * sequences * state * 3 / 4));
}

TEST_CASE("doubling dp at a fixed batch halves each rank's compute", "[training]") {
  TrainingCase four(4);
  TrainingCase eight(8);
  four.training.global_batch = 8;
  CHECK_THAT(flops(eight.trace(), 0), near(flops(four.trace(), 0) / 2));
}

TEST_CASE("recomputation repeats the forward FLOPs of what it covers", "[training]") {
  TrainingCase job;
  job.training.attention = GENERATE(AttentionKernel::Flash, AttentionKernel::Unfused);
  const double attention = T::layers * T::s * 4 * T::s * T::h;
  CHECK(flops(job.trace(), 0, Purpose::Recompute) == 0);
  job.plan.recompute = Recompute::Selective;
  CHECK_THAT(flops(job.trace(), 0, Purpose::Recompute), near(attention));
  job.plan.recompute = Recompute::Full;
  CHECK_THAT(flops(job.trace(), 0, Purpose::Recompute), near(attention + T::layers * T::s * 2 * T::w));
}

TEST_CASE("freeing activations costs two norms and an activation a layer", "[training]") {
  TrainingCase job;
  job.plan.free_activations = true;
  const double moved =
      sum_over<Compute>(job.trace(), 0, [](const Operation& operation, const Compute& compute) {
        return operation.purpose == Purpose::Recompute ? std::get<MemoryPass>(compute.kernel).bytes.value : 0;
      });
  // Each is read and written once; the final norm is one more.
  CHECK_THAT(moved, near(2 * (T::layers * (2 * state + 2 * T::s * T::f) + state)));
}

TEST_CASE("a sliding window limits attention's FLOPs in the layers that have it", "[training]") {
  TrainingCase job;
  job.model.window = 512;
  job.model.full_attention_every = 4;
  const double expected = flops_per_token - 6 * 12 * (T::s - 512) * T::h;
  CHECK_THAT(flops(job.trace(), 0), near(T::s * expected));
  CHECK_THAT(training_flops_per_token(job.model, T::s), near(expected));
}

TEST_CASE("FP8 covers the layers' linear products and nothing else", "[training]") {
  TrainingCase job;
  job.training.precision = Precision::Fp8;
  const double narrow = sum_over<Compute>(job.trace(), 0, [](const auto&, const Compute& compute) {
    const auto* product = std::get_if<Matmul>(&compute.kernel);
    return product != nullptr && product->precision == Precision::Fp8 ? model_flops(*product) : 0;
  });
  CHECK_THAT(narrow, near(6 * T::layers * T::w * T::s));
}

TEST_CASE("tensor parallelism moves the hidden state four times a layer", "[training]") {
  TrainingCase job(4);
  job.training.global_batch = 1;
  job.plan.tp = 4;
  job.plan.tp_overlap = GENERATE(false, true);
  // The embedding and the head add one each; the loss adds three numbers a token.
  const double regions = 4 * T::layers + 2;
  const double small = 12 * T::s + norm;

  SECTION("as all-reduces") {
    job.plan.sequence_parallel = false;
    CHECK_THAT(bytes(job.trace(), 0, "tp", AllReduce), near(regions * state + small));
  }
  SECTION("as two halves under sequence parallelism, which gathers column inputs once more") {
    const Trace trace = job.trace();
    CHECK_THAT(bytes(trace, 0, "tp", ReduceScatter), near(regions * state));
    CHECK_THAT(bytes(trace, 0, "tp", AllGather), near((regions + 2 * T::layers + 1) * state));
    CHECK_THAT(bytes(trace, 0, "tp", AllReduce), near(small));
  }
}

TEST_CASE("context parallelism moves keys and values, or all of attention's operands", "[training]") {
  TrainingCase job(4);
  job.training.global_batch = 1;
  job.model.kv_heads = 4;
  job.plan.cp = 4;
  const double keys_and_values = 2 * state / 4;

  SECTION("round a ring or gathered: there in both passes, and their gradients back") {
    job.plan.cp_exchange = GENERATE(CpExchange::Ring, CpExchange::AllGather);
    const Trace trace = job.trace();
    CHECK_THAT(bytes(trace, 0, "cp", AllGather), near(2 * T::layers * keys_and_values));
    CHECK_THAT(bytes(trace, 0, "cp", ReduceScatter), near(T::layers * keys_and_values));
    CHECK(groups(trace, "dp shards").front().size() == 4);
  }
  SECTION("all-to-all: a rank's queries, keys, values and outputs in both passes") {
    job.plan.cp_exchange = CpExchange::AllToAll;
    CHECK_THAT(bytes(job.trace(), 0, "cp", AllToAll),
               near(2 * T::layers * (2 * state + keys_and_values) / 4));
  }
}

TEST_CASE("a pipeline sends one hidden state across each cut, each way", "[training]") {
  TrainingCase job(8);
  job.training.global_batch = 4;
  job.plan.tp = 2;
  job.plan.pp = 4;
  job.plan.sequence_parallel = GENERATE(false, true);
  job.plan.virtual_stages = GENERATE(1, 2);
  const Trace trace = job.trace();
  double total = 0;
  for (int rank = 0; rank < 8; ++rank) {
    total += sent(trace, rank);
  }
  CHECK_THAT(total, near(4 * 2 * (4 * job.plan.virtual_stages - 1) * state));
}

TEST_CASE("tied embeddings sum their gradients between the pipeline's ends", "[training]") {
  TrainingCase job(4);
  job.model.tied_embeddings = true;
  job.plan.pp = 4;
  const Trace trace = job.trace();
  CHECK(groups(trace, "first and last stage") == std::vector<std::vector<int>>{{0, 3}});
  CHECK(bytes(trace, 3, "first and last stage", AllReduce) == 4 * T::vocab * T::h);
  CHECK(bytes(trace, 1, "first and last stage", AllReduce) == 0);
}

TEST_CASE("each ZeRO level moves what its paper counts", "[training]") {
  TrainingCase job(8);
  constexpr double passes = 3;
  job.training.global_batch = 8 * passes;
  job.plan.dp_overlap = GENERATE(false, true);
  const double weights = 2 * T::all_parameters;
  const double gradients = 4 * T::all_parameters;

  SECTION("0 all-reduces the gradients, in their own precision") {
    job.plan.zero = 0;
    CHECK_THAT(bytes(job.trace(), 0, "dp replicas", AllReduce), near(gradients));
    job.training.gradient_precision = Precision::Bf16;
    CHECK_THAT(bytes(job.trace(), 0, "dp replicas", AllReduce), near(gradients / 2));
  }
  SECTION("1 and 2 gather once; 2 scatters after every micro-batch") {
    job.plan.zero = GENERATE(1, 2);
    const Trace trace = job.trace();
    CHECK_THAT(bytes(trace, 0, "dp shards", AllGather), near(weights));
    CHECK_THAT(bytes(trace, 0, "dp shards", ReduceScatter),
               near(gradients * (job.plan.zero == 2 ? passes : 1)));
  }
  SECTION("3 gathers for every forward pass, and the layers again for the backward") {
    job.plan.zero = 3;
    job.plan.prefetch = GENERATE(0, 1, 100);
    const double layers = 2 * T::layers * (T::w + 2 * T::h);
    CHECK_THAT(bytes(job.trace(), 0, "dp shards", AllGather), near(passes * (weights + layers)));
    job.plan.reshard_after_forward = false;
    CHECK_THAT(bytes(job.trace(), 0, "dp shards", AllGather), near(passes * weights));
  }
  SECTION("hybrid sharding scatters inside a group, and all-reduces each shard across groups once") {
    job.plan.zero = 3;
    job.plan.shard_group = 4;
    const Trace trace = job.trace();
    CHECK(groups(trace, "dp shards").back() == std::vector{4, 5, 6, 7});
    CHECK(groups(trace, "dp replicas").back() == std::vector{3, 7});
    CHECK_THAT(bytes(trace, 0, "dp replicas", AllReduce), near(gradients / 4));
  }
}

TEST_CASE("ZeRO-2 in an interleaved pipeline scatters once a round", "[training]") {
  TrainingCase job(4);
  job.training.global_batch = 12;
  job.plan.pp = 2;
  job.plan.virtual_stages = 2;
  job.plan.zero = 2;
  // 6 micro-batches make 3 rounds of 2. The first stage has 4 layers and the embedding.
  const double held = 4 * (T::w + 2 * T::h) + T::vocab * T::h;
  CHECK_THAT(bytes(job.trace(), 0, "dp shards", ReduceScatter), near(3 * 4 * held));
}

TEST_CASE("buckets gather layers until they are full", "[training]") {
  TrainingCase job(2);
  job.plan.zero = 0;
  const auto reductions = [&](Bytes bucket) {
    job.plan.bucket = bucket;
    return sum_over<Collective>(job.trace(), 0, [](const auto&, const auto&) { return 1; });
  };
  CHECK(reductions(Bytes{1}) == T::layers + 2);
  // The embedding, four pairs of layers, and the head.
  CHECK(reductions(Bytes{4 * 2 * T::w}) == 6);
  CHECK(reductions(Bytes{1e12}) == 1);
}

TEST_CASE("the order decides which ranks are neighbours", "[training]") {
  TrainingCase job(16);
  job.plan.tp = 2;
  job.plan.pp = 2;
  CHECK(groups(job.trace(), "dp shards").front() == std::vector{0, 4, 8, 12});
  CHECK(first_rank_of_each_stage(job.plan) == std::vector{0, 2});
  job.plan.order = "tp-cp-dp-pp";
  CHECK(groups(job.trace(), "dp shards").front() == std::vector{0, 2, 4, 6});
  CHECK(first_rank_of_each_stage(job.plan) == std::vector{0, 8});
}

TEST_CASE("expert parallelism sends each token to its experts and back, in both passes", "[training]") {
  TrainingCase job = mixture(16, 8);
  const double capacity = GENERATE(1.0, 1.25);
  job.training.capacity_factor = capacity;
  const Trace trace = job.trace();
  CHECK_THAT(bytes(trace, 0, "ep", AllToAll), near(4 * T::layers * 2 * state * capacity));

  const double expert = 2 * T::h * T::f;
  const double extra = 6 * T::layers * ((2 * capacity - 1) * expert + 8 * T::h);
  CHECK_THAT(flops(trace, 0), near(T::s * (flops_per_token + extra)));

  // Each rank has one expert a layer, and so has one other rank.
  CHECK(groups(trace, "expert dp shards").front() == std::vector{0, 8});
  CHECK_THAT(bytes(trace, 0, "expert dp shards", ReduceScatter), near(4 * T::layers * expert));
}

TEST_CASE("experts do the same FLOPs in all, whole or split by tp", "[training]") {
  TrainingCase job = mixture(8, GENERATE(1, 4));
  job.plan.tp = 2;
  job.plan.split_experts = GENERATE(false, true);
  const Trace trace = job.trace();
  const double per_token = flops_per_token + 6 * T::layers * (2 * T::h * T::f + 8 * T::h);
  CHECK_THAT(flops_of_all_ranks(trace), near(8 * T::s * per_token));
  CHECK_THAT(training_flops_per_token(job.model, T::s), near(per_token));
  // Two micro-batches, of which each tp rank dispatches half the tokens.
  CHECK_THAT(bytes(trace, 0, "ep", AllToAll), near(job.plan.ep > 1 ? 2 * 4 * T::layers * state : 0));
}

TEST_CASE("expert loads keep the number of tokens, and follow the seed", "[training]") {
  TrainingCase job = mixture(8, 4);
  CHECK(job.trace().loads.empty());

  job.training.expert_imbalance = 0.3;
  const std::vector<double> loads = job.trace(1).loads.at(0).of_rank;
  CHECK_THAT(std::accumulate(loads.begin(), loads.begin() + 4, 0.0), near(4));
  CHECK(loads[0] != loads[1]);
  CHECK(loads[0] == loads[4]);
  CHECK(job.trace(1) == job.trace(1));
  CHECK(job.trace(2).loads.at(0).of_rank != loads);

  job.training.expert_imbalance = 0;
  job.training.expert_load = {0, 20, 10, 10};
  CHECK(job.trace().loads.at(0).of_rank == std::vector<double>{0, 2, 1, 1, 0, 2, 1, 1});
}

}  // namespace
}  // namespace lockstep::test
