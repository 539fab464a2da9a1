#include "common/kernel.hpp"

namespace lockstep {

double Attention::mean_keys_seen() const {
  const auto most = static_cast<double>(most_keys_seen());
  return causal && queries > 1 ? most * (1 - most / static_cast<double>(keys_in_span()) / 2) : most;
}

bool is_step_overhead(const Kernel& kernel) {
  const auto* timed = std::get_if<Timed>(&kernel);
  return timed != nullptr && timed->step_overhead;
}

double model_flops(const Kernel& kernel) {
  if (const auto* matmul = std::get_if<Matmul>(&kernel)) {
    return 2.0 * matmul->batch * matmul->m * matmul->n * matmul->k;
  }
  if (const auto* attention = std::get_if<Attention>(&kernel)) {
    const double pairs =
        1.0 * attention->batch * attention->heads * attention->queries * attention->most_keys_seen();
    return (attention->backward ? 4 : 2) * pairs * (1.0 * attention->head_dim + attention->value_dim);
  }
  const auto* work = std::get_if<Work>(&kernel);
  return work != nullptr ? work->flops : 0;
}

}  // namespace lockstep
