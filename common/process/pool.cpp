#include "common/process/pool.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/interprocess/anonymous_shared_memory.hpp>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <list>
#include <new>
#include <utility>
#include <vector>

#include "common/errors.hpp"
#include "common/process/interruption.hpp"

namespace lockstep {
namespace {

using Ending = TaskOutcome::Ending;

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void bind_to_parent(pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) {
    _exit(1);
  }
  // Ctrl-C reaches the whole process group. Only the parent answers it, or it would look like a crash.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGINT);
  sigprocmask(SIG_SETMASK, &blocked, nullptr);
  std::signal(SIGTERM, SIG_DFL);
}

void die_after(Seconds timeout) {
  constexpr double longest_s = 1e8;
  const double seconds = std::clamp(timeout.value, microsecond.value, longest_s);
  itimerval timer{};
  timer.it_value.tv_sec = static_cast<time_t>(seconds);
  timer.it_value.tv_usec = static_cast<suseconds_t>(std::fmod(seconds, 1) / microsecond.value);
  std::signal(SIGALRM, SIG_DFL);
  setitimer(ITIMER_REAL, &timer, nullptr);
}

/// The message is the outcome's text, and then one byte for its ending.
[[noreturn]] void answer(int pipe, const TaskOutcome& outcome) {
  std::signal(SIGALRM, SIG_IGN);
  const std::string message = outcome.text + static_cast<char>(outcome.ending);
  for (size_t sent = 0; sent < message.size();) {
    const ssize_t written = write(pipe, message.data() + sent, message.size() - sent);
    if (written < 0) {
      _exit(1);
    }
    sent += written;
  }
  // The parent's buffers and destructors are not the child's to run.
  _exit(0);
}

/// A number that a forked child writes, and its parent reads.
class SharedFraction {
 public:
  void set(double fraction) const { value_->store(fraction); }
  double get() const { return value_->load(); }

 private:
  boost::interprocess::mapped_region memory_ =
      boost::interprocess::anonymous_shared_memory(sizeof(std::atomic<double>));
  std::atomic<double>* value_ = new (memory_.get_address()) std::atomic<double>(0);
};

class Child {
 public:
  Child(const ReportingTask& task, size_t index, std::optional<Seconds> timeout)
      : index_(index), timeout_(timeout) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
      refuse_to_start(errno);
    }
    // Output that is still buffered would otherwise be written again by every child that flushes.
    std::fflush(nullptr);
    const pid_t parent = getpid();
    pid_ = fork();
    const int fork_error = errno;
    if (pid_ == 0) {
      bind_to_parent(parent);
      if (timeout) {
        die_after(*timeout);
      }
      const Progress report = [&](double done) { done_.set(done); };
      answer(ends[1], attempt([&](size_t own) { return task(own, report); }, index));
    }
    close(ends[1]);
    pipe_ = ends[0];
    if (pid_ < 0) {
      close(pipe_);
      refuse_to_start(fork_error);
    }
  }

  ~Child() {
    if (pid_ > 0) {
      kill(pid_, SIGKILL);
      reap();
    }
    close(pipe_);
  }

  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  size_t index() const { return index_; }
  int pipe() const { return pipe_; }
  double done() const { return done_.get(); }

  /// Reads what has arrived, and gives the outcome once the child has ended.
  std::optional<TaskOutcome> listen() {
    std::array<char, 65536> buffer;
    const ssize_t count = read(pipe_, buffer.data(), buffer.size());
    if (count > 0) {
      message_.append(buffer.data(), count);
      return std::nullopt;
    }
    return outcome_of(reap());
  }

 private:
  [[noreturn]] static void refuse_to_start(int error) {
    throw RunError(fmt::format("cannot start a process ({}); try fewer --jobs", std::strerror(error)));
  }

  int reap() {
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return status;
  }

  TaskOutcome outcome_of(int status) {
    if (WIFSIGNALED(status)) {
      const int signal = WTERMSIG(status);
      if (signal == SIGALRM && timeout_) {
        return {Ending::TimedOut, "no result after " + pretty(*timeout_)};
      }
      const char* hint = signal == SIGKILL ? ", perhaps for lack of memory" : "";
      return {Ending::Crashed, fmt::format("ended by signal {} ({}){}", signal, strsignal(signal), hint)};
    }
    if (WEXITSTATUS(status) != 0 || message_.empty()) {
      return {Ending::Crashed, fmt::format("exited with status {} and no result", WEXITSTATUS(status))};
    }
    const auto ending = static_cast<Ending>(message_.back());
    message_.pop_back();
    return {ending, std::move(message_)};
  }

  size_t index_;
  std::optional<Seconds> timeout_;
  SharedFraction done_;
  pid_t pid_ = 0;
  int pipe_ = -1;
  std::string message_;
};

/// Sleeps until some children have something to say, and tells which.
std::vector<pollfd> wait_for_any(const std::list<Child>& children) {
  // A signal that comes just before the sleep does not end it, so it is kept short.
  constexpr int longest_sleep_ms = 200;
  std::vector<pollfd> pipes;
  for (const Child& child : children) {
    pipes.push_back({child.pipe(), POLLIN, 0});
  }
  poll(pipes.data(), pipes.size(), longest_sleep_ms);
  return pipes;
}

}  // namespace

TaskOutcome attempt(const Task& task, size_t index) {
  try {
    return {Ending::Done, task(index)};
  } catch (const InputError& error) {
    return {Ending::Refused, error.what()};
  } catch (const RunError& error) {
    return {Ending::Failed, error.what()};
  } catch (const std::bad_alloc&) {
    return {Ending::Crashed, "out of memory"};
  } catch (const std::exception& error) {
    return {Ending::Crashed, error.what()};
  } catch (...) {
    return {Ending::Crashed, "an unknown exception"};
  }
}

void run_in_children(size_t count, const Task& task, const TaskReceiver& receive,
                     const PoolOptions& options) {
  const auto quietly = [&](size_t index, const Progress& /*progress*/) { return task(index); };
  run_in_children(count, quietly, receive, options, {});
}

void run_in_children(size_t count, const ReportingTask& task, const TaskReceiver& receive,
                     const PoolOptions& options, const Progress& progress) {
  const size_t jobs = options.jobs > 0 ? options.jobs : usable_cores();
  const InterruptionWatch interruption;
  std::list<Child> children;
  size_t started = 0;
  while (started < count || !children.empty()) {
    while (started < count && children.size() < jobs) {
      children.emplace_back(task, started++, options.timeout);
    }
    const std::vector<pollfd> pipes = wait_for_any(children);
    interruption.check();
    auto child = children.begin();
    for (const pollfd& pipe : pipes) {
      std::optional<TaskOutcome> outcome = pipe.revents != 0 ? child->listen() : std::nullopt;
      if (outcome && !receive(child->index(), std::move(*outcome))) {
        return;
      }
      child = outcome ? children.erase(child) : std::next(child);
    }
    auto done = static_cast<double>(started - children.size());
    std::ranges::for_each(children, [&](const Child& running) { done += running.done(); });
    if (progress) {
      progress(done / static_cast<double>(count));
    }
  }
}

}  // namespace lockstep
