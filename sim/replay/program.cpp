#include "sim/replay/program.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "common/errors.hpp"
#include "common/text.hpp"
#include "platforms/kernel_time.hpp"
#include "sim/replay/host_queue.hpp"

namespace lockstep::sim {

namespace {

using workloads::main_stream;
using workloads::Operation;
using workloads::Purpose;

/// Communication on a side stream takes cores and memory bandwidth from the kernels beside it. Those are
/// taken to be the main stream's next kernels in the order of issue, for as long as the transfer would last
/// uncontended, or until the main stream waits for it.
class Overlap {
 public:
  /// `loss` is the share of that time which the kernels beside it lose. Returns how much communication the
  /// stream has been given so far.
  Seconds issue(int stream, Seconds duration, double loss) {
    streams_.resize(std::max<size_t>(streams_.size(), stream + 1));
    if (duration.value > 0 && std::find(busy_.begin(), busy_.end(), stream) == busy_.end()) {
      busy_.push_back(stream);
    }
    streams_[stream].loss = duration.value > 0 ? loss : streams_[stream].loss;
    return streams_[stream].issued += duration;
  }

  /// The main stream waits until `stream` has done that much.
  void wait(int stream, Seconds issued) { streams_[stream].done = std::max(streams_[stream].done, issued); }

  /// The main stream works for `duration`. Returns what it loses to the communication beside it.
  Seconds pass(Seconds duration) {
    Seconds lost;
    for (const int stream : busy_) {
      const Seconds progress = std::min(duration, streams_[stream].issued - streams_[stream].done);
      streams_[stream].done += progress;
      lost = std::max(lost, progress * streams_[stream].loss);
    }
    std::erase_if(busy_, [&](int stream) { return streams_[stream].done >= streams_[stream].issued; });
    return lost;
  }

 private:
  struct Backlog {
    Seconds issued;
    Seconds done;
    double loss = 0;
  };

  std::vector<Backlog> streams_;
  std::vector<int> busy_;
};

class Compiler {
 public:
  Compiler(const workloads::Trace& trace, const Exchanges& exchanges, int program, const Pricing& pricing,
           bool recorded, const Program& similar)
      : trace_(trace),
        exchanges_(exchanges),
        source_(exchanges.programs[program]),
        pricing_(pricing),
        recorded_(recorded),
        similar_(similar),
        host_(pricing.tuning.host_time),
        last_on_port_(source_.ports.size()) {
    program_.kernel_time.resize(trace.loads.size() + 1);
    program_.steps_on_port.resize(source_.ports.size());
    program_.waits.reserve(with_margin(similar.waits.size()));
    stream_of(main_stream);
  }

  Program compile() {
    issue_block(source_.block, nullptr);
    return std::move(program_);
  }

 private:
  /// The end of a step.
  struct Moment {
    int stream = Program::none;
    int step = 0;
    Seconds communication_issued;
  };

  /// What an operation needs each time it is issued, worked out once.
  struct Priced {
    int stream = main_stream;
    Seconds duration;
    /// How much longer the slowest GPU takes.
    Seconds lag;
    bool modelled = false;
    bool idle = false;
    /// For communication, as Overlap::issue takes it.
    double loss = 0;
    int load = Program::none;
    int port = Program::none;
    int exchange = Program::none;
    /// Elements of `events_`.
    std::vector<Moment*> after;
    Moment* signals = nullptr;
  };

  static size_t with_margin(size_t size) { return size + size / 4; }

  int stream_of(int stream_in_trace) {
    const auto [entry, is_new] = streams_.try_emplace(stream_in_trace, static_cast<int>(streams_.size()));
    if (is_new) {
      const size_t index = program_.streams.size();
      program_.streams.emplace_back().steps.reserve(
          index < similar_.streams.size() ? with_margin(similar_.streams[index].steps.size()) : 0);
      can_extend_.push_back(false);
    }
    return entry->second;
  }

  /// A library that moves tokens keeps its cores for itself while it runs.
  double loss_beside(const Exchange& exchange) const {
    if (!exchange.routing || pricing_.tuning.ideal) {
      return pricing_.tuning.overlap_slowdown;
    }
    return std::min(1.0, static_cast<double>(exchange.routing->sms) / pricing_.gpu.cores);
  }

  Priced price(const Operation& operation) {
    Priced priced{stream_of(operation.stream)};
    if (const auto* compute = std::get_if<workloads::Compute>(&operation.action)) {
      priced.modelled = !std::holds_alternative<Timed>(compute->kernel);
      priced.idle = !priced.modelled && std::get<Timed>(compute->kernel).idle;
      priced.duration = platforms::kernel_time(compute->kernel, pricing_.gpu, pricing_.tuning);
      priced.lag = priced.duration * (priced.modelled ? pricing_.stretch - 1 : 0);
      priced.load = compute->load.value_or(Program::none);
    } else if (const std::optional<Communication> communication = communication_of(operation)) {
      priced.port = *source_.find(communication->port);
      priced.exchange = exchanges_.index_of.at(communication->exchange);
      // A receive is posted long before its data comes, and costs nothing until then.
      priced.duration =
          communication->port.receives ? Seconds{} : pricing_.estimate(priced.port, priced.exchange);
      priced.loss = loss_beside(communication->exchange);
      program_.in_pipeline = program_.in_pipeline || operation.purpose == Purpose::Pp;
    }
    for (const int event : operation.after) {
      priced.after.push_back(&events_[event]);
    }
    priced.signals = operation.signals ? &events_[*operation.signals] : nullptr;
    return priced;
  }

  void issue_block(int block, const Operation* outermost_call) {
    const std::vector<Operation>& operations = trace_.blocks[block].operations;
    std::vector<Priced>& priced = priced_[block];
    while (priced.size() < operations.size()) {
      priced.push_back(price(operations[priced.size()]));
    }
    for (size_t index = 0; index < operations.size(); ++index) {
      const Operation& operation = operations[index];
      if (const auto* call = std::get_if<workloads::Call>(&operation.action)) {
        for (std::int64_t time = 0; time < call->times; ++time) {
          issue_block(call->block, outermost_call != nullptr ? outermost_call : &operation);
        }
      } else {
        issue(operation, priced[index], outermost_call);
      }
    }
  }

  void wait_for(const Moment& moment, int stream) {
    if (moment.stream == stream) {
      return;
    }
    int& signal = program_.streams[moment.stream].steps[moment.step].signal;
    signal = signal == Program::none ? program_.signals++ : signal;
    program_.waits.push_back(signal);
    if (stream == main_stream) {
      overlap_.wait(moment.stream, moment.communication_issued);
    }
  }

  void add_waits(const Operation& operation, const Priced& priced) {
    for (size_t index = 0; index < priced.after.size(); ++index) {
      if (priced.after[index]->stream == Program::none) {
        throw InputError(fmt::format(
            "rank {}: the operation {} waits for the event {}, which no earlier operation signals; that is a "
            "dependency cycle, or the signal is missing",
            source_.first_rank, quote(operation.name), quote(trace_.events[operation.after[index]])));
      }
      wait_for(*priced.after[index], priced.stream);
    }
    if (priced.port != Program::none && last_on_port_[priced.port].stream != Program::none) {
      wait_for(last_on_port_[priced.port], priced.stream);
    }
  }

  /// Returns the operation's time in kernels.
  Seconds account(const Operation& operation, const Priced& priced) {
    const bool on_main = priced.stream == main_stream;
    const Seconds lost = on_main ? overlap_.pass(priced.duration + priced.lag) : Seconds{};
    host_.issue(operation, on_main ? priced.duration + priced.lag + lost : Seconds{});
    if (priced.port != Program::none) {
      return {};
    }
    // The host's delays go to a kernel that no load scales.
    const bool takes_delays = on_main && priced.modelled && priced.load == Program::none;
    const Seconds delay = takes_delays ? host_.take_idle_time() : Seconds{};
    const Seconds duration = priced.duration + (priced.modelled ? lost : Seconds{}) + delay;
    Program::KernelTime& total = program_.kernel_time[priced.load + 1];
    total.on_all_streams += priced.idle ? Seconds{} : duration;
    total.on_main_stream[static_cast<size_t>(operation.purpose)] += on_main ? duration : Seconds{};
    total.waiting_for_slowest += on_main ? priced.lag : Seconds{};
    total.waiting_for_host += on_main && priced.idle ? duration : delay;
    return duration;
  }

  void issue(const Operation& operation, const Priced& priced, const Operation* call) {
    const auto first_wait = static_cast<int>(program_.waits.size());
    add_waits(operation, priced);
    const auto end_wait = static_cast<int>(program_.waits.size());
    const Seconds duration = account(operation, priced);

    Program::Stream& stream = program_.streams[priced.stream];
    const bool communicates = priced.port != Program::none;
    if (!communicates && first_wait == end_wait && can_extend_[priced.stream] &&
        stream.steps.back().load == priced.load) {
      stream.steps.back().duration += duration + priced.lag;
    } else {
      stream.steps.push_back({&operation, duration + priced.lag, priced.load, priced.port, priced.exchange,
                              first_wait, end_wait, Program::none, operation.purpose,
                              std::holds_alternative<workloads::Receive>(operation.action)});
    }
    can_extend_[priced.stream] = !communicates && priced.signals == nullptr;

    const int step = static_cast<int>(stream.steps.size()) - 1;
    if (recorded_ && (communicates || duration.value > 0)) {
      stream.pieces.push_back({&operation, call, step, duration});
    }
    if (communicates || priced.signals != nullptr) {
      const bool beside_main = communicates && priced.stream != main_stream;
      const Moment end{priced.stream, step,
                       overlap_.issue(priced.stream, beside_main ? priced.duration : Seconds{}, priced.loss)};
      if (communicates) {
        last_on_port_[priced.port] = end;
        ++program_.steps_on_port[priced.port];
      }
      if (priced.signals != nullptr) {
        *priced.signals = end;
      }
    }
  }

  const workloads::Trace& trace_;
  const Exchanges& exchanges_;
  const Exchanges::Program& source_;
  const Pricing& pricing_;
  bool recorded_;
  const Program& similar_;

  Program program_;
  Overlap overlap_;
  HostQueue host_;
  // By their indices in the trace. References into these stay valid as they grow.
  std::unordered_map<int, int> streams_;
  std::unordered_map<int, Moment> events_;
  std::unordered_map<int, std::vector<Priced>> priced_;
  std::vector<Moment> last_on_port_;
  /// By stream: whether a kernel may be fused into its last step.
  std::vector<bool> can_extend_;
};

}  // namespace

Program compile(const workloads::Trace& trace, const Exchanges& exchanges, int program,
                const Pricing& pricing, bool recorded, const Program& similar) {
  return Compiler(trace, exchanges, program, pricing, recorded, similar).compile();
}

}  // namespace lockstep::sim
