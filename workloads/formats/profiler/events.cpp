#include "workloads/formats/profiler/events.hpp"

#include <fmt/core.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>
#include <utility>

#include "common/limits.hpp"
#include "workloads/formats/profiler/profile.hpp"

namespace lockstep::workloads::profiler {

namespace {

using GzipFile = std::unique_ptr<gzFile_s, int (*)(gzFile)>;

// NOLINTBEGIN(readability-identifier-naming): RapidJSON names the methods of streams and handlers.

/// A file's bytes. zlib unpacks them if they are gzipped.
class FileStream {
 public:
  using Ch = char;

  FileStream(const std::string& path, const Progress& progress)
      : file_(gzopen(path.c_str(), "rbe"), gzclose), progress_(progress), buffer_(1 << 18) {
    if (!file_) {
      throw InputError(fmt::format("cannot read the file: {}", std::strerror(errno)));
    }
    std::error_code unknown;
    size_ = static_cast<double>(std::filesystem::file_size(path, unknown));
    refill();
  }

  char Peek() const { return buffer_[at_]; }
  const char* Peek4() const { return end_ >= 4 ? buffer_.data() : nullptr; }
  size_t Tell() const { return passed_ + at_; }

  char Take() {
    const char letter = buffer_[at_];
    if (++at_ >= end_) {
      refill();
    }
    return letter;
  }

  // RapidJSON asks for these, but uses them only to write.
  static char* PutBegin() { return nullptr; }
  static void Put(char /*letter*/) {}
  static size_t PutEnd(char* /*start*/) { return 0; }

  size_t line() const { return lines_ + std::count(buffer_.data(), buffer_.data() + at_, '\n'); }
  bool has_ended() const { return end_ == 0; }

 private:
  void refill() {
    at_ = end_;
    lines_ = line();
    passed_ += end_;
    at_ = 0;
    const int count = gzread(file_.get(), buffer_.data(), static_cast<unsigned>(buffer_.size()));
    end_ = std::max(count, 0);
    buffer_[0] = end_ > 0 ? buffer_[0] : '\0';
    if (count < 0 || static_cast<double>(passed_) > most_file_bytes) {
      throw InputError(count < 0 ? "the file cannot be read, or its gzip data is corrupt; copy it again"
                                 : fmt::format("the file is larger than the limit of {}; profile fewer steps",
                                               exact(Bytes{most_file_bytes})));
    }
    if (progress_ && size_ > 0) {
      progress_(static_cast<double>(gzoffset(file_.get())) / size_);
    }
  }

  GzipFile file_;
  const Progress& progress_;
  std::vector<char> buffer_;
  size_t at_ = 0;
  size_t end_ = 0;
  size_t passed_ = 0;
  size_t lines_ = 1;
  double size_ = 0;
};

/// Picks the wanted members out of the stream of JSON. `keys_` holds the key, or nothing for a list, at each
/// depth.
class EventPicker : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, EventPicker> {
 public:
  explicit EventPicker(const std::function<void(const Event&)>& visit)
      : visit_(visit), keys_(limits::nesting + 1) {}

  bool StartObject() { return enter(); }
  bool StartArray() {
    heading.has_events = heading.has_events || (depth_ == 1 && keys_[1] == "traceEvents");
    return enter();
  }

  bool EndArray(size_t /*count*/) {
    // Only the first tensor counts, which is the first innermost list.
    has_first_input_ = has_first_input_ || (is_argument() && depth_ > 5 && keys_[4] == "Input Dims");
    --depth_;
    return true;
  }

  bool EndObject(size_t /*count*/) {
    if (depth_ == 3 && keys_[1] == "traceEvents") {
      visit_(event_);
      event_ = {};
      has_first_input_ = false;
    } else if (depth_ == 4 && keys_[2] == "pg_config") {
      heading.groups[std::exchange(group_name_, {})] = std::exchange(group_ranks_, {});
    }
    --depth_;
    return true;
  }

  bool Key(const char* letters, size_t size, bool /*copy*/) {
    keys_[depth_].assign(letters, size);
    return true;
  }

  bool String(const char* letters, size_t size, bool /*copy*/) {
    if (std::string* member = text_member()) {
      member->assign(letters, size);
    }
    return true;
  }

  bool Int(int value) { return Double(value); }
  bool Uint(unsigned value) { return Double(value); }
  bool Int64(std::int64_t value) { return Double(static_cast<double>(value)); }
  bool Uint64(std::uint64_t value) { return Double(static_cast<double>(value)); }

  bool Double(double value) {
    keys_[1] == "traceEvents" ? take_from_event(value) : take_from_heading(value);
    return true;
  }

  Heading heading;

 private:
  bool enter() {
    if (++depth_ > limits::nesting) {
      throw InputError(fmt::format("it is nested more than {} deep", limits::nesting));
    }
    keys_[depth_].clear();
    return true;
  }

  bool is_argument() const { return depth_ >= 4 && keys_[3] == "args" && keys_[1] == "traceEvents"; }

  std::string* text_member() {
    const std::string_view key = keys_[depth_];
    if (depth_ == 3 && keys_[1] == "traceEvents") {
      return key == "name"  ? &event_.name
             : key == "cat" ? &event_.category
             : key == "ph"  ? &event_.phase
                            : nullptr;
    }
    if (is_argument()) {
      const std::string_view argument = keys_[4];
      const bool is_type = argument == "dtype" || (argument == "Input type" && event_.element_type.empty());
      return is_type                             ? &event_.element_type
             : argument == "Collective name"     ? &event_.collective
             : argument == "Process Group Name"  ? &event_.group
             : argument == "Process Group Ranks" ? &event_.group_ranks
                                                 : nullptr;
    }
    if (depth_ == 3 && keys_[1] == "deviceProperties" && key == "name") {
      return &heading.gpu;
    }
    return depth_ == 4 && key == "pg_name" ? &group_name_ : nullptr;
  }

  void take_from_event(double value) {
    const std::string_view key = keys_[is_argument() ? 4 : depth_];
    const auto take = [&](std::string_view name, auto& member) {
      if (key == name) {
        member = value;
      }
    };
    if (depth_ == 3) {
      take("ts", event_.start_us);
      take("dur", event_.duration_us);
      take("tid", event_.thread);
    } else if (is_argument() && key == "Input Dims") {
      event_.elements_in = has_first_input_ ? event_.elements_in : event_.elements_in.value_or(1) * value;
    } else if (is_argument()) {
      take("device", event_.device);
      take("stream", event_.stream);
      take("correlation", event_.correlation);
      take("In msg nelems", event_.elements_in);
      take("Out msg nelems", event_.elements_out);
      take("Group size", event_.group_size);
      take("Dst Rank", event_.destination);
      take("Src Rank", event_.source);
    }
  }

  void take_from_heading(double value) {
    if (depth_ == 1 && keys_[1] == "baseTimeNanoseconds") {
      heading.base_time_ns = value;
    } else if (depth_ == 2 && keys_[1] == "distributedInfo" &&
               (keys_[2] == "rank" || keys_[2] == "world_size")) {
      (keys_[2] == "rank" ? heading.rank : heading.world_size) = value;
    } else if (depth_ == 5 && keys_[2] == "pg_config" && keys_[4] == "ranks" && value >= 0 &&
               value < limits::gpus) {
      group_ranks_.push_back(static_cast<int>(value));
    }
  }

  const std::function<void(const Event&)>& visit_;
  std::vector<std::string> keys_;
  int depth_ = 0;
  Event event_;
  bool has_first_input_ = false;
  std::string group_name_;
  std::vector<int> group_ranks_;
};

// NOLINTEND(readability-identifier-naming)

rapidjson::ParseResult parse(FileStream& bytes, EventPicker& picker) {
  constexpr unsigned flags =
      rapidjson::kParseCommentsFlag | rapidjson::kParseTrailingCommasFlag | rapidjson::kParseNanAndInfFlag;
  if (const char* first = bytes.Peek4(); first != nullptr && std::count(first, first + 4, '\0') > 0) {
    rapidjson::AutoUTFInputStream<unsigned, FileStream> wide(bytes);
    return rapidjson::GenericReader<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>().Parse<flags>(wide,
                                                                                                    picker);
  }
  // This leaves the bytes unchecked, since the names of kernels are not always valid UTF-8.
  rapidjson::EncodedInputStream<rapidjson::UTF8<>, FileStream> narrow(bytes);
  return rapidjson::Reader().Parse<flags>(narrow, picker);
}

}  // namespace

Heading read_events(const std::string& path, const std::function<void(const Event&)>& visit,
                    const Progress& progress) {
  std::optional<FileStream> bytes;
  EventPicker picker(visit);
  try {
    const rapidjson::ParseResult outcome = parse(bytes.emplace(path, progress), picker);
    if (outcome.IsError()) {
      throw InputError(
          bytes->has_ended()
              ? "the file ends before the trace does; copy it again, or let the job finish writing it"
              : fmt::format("not valid JSON: {}", rapidjson::GetParseError_En(outcome.Code())));
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}, line {}: {}", path, bytes ? bytes->line() : 1, error.what()));
  }
  return picker.heading;
}

std::string head_of(const std::string& path) {
  const GzipFile file(gzopen(path.c_str(), "rbe"), gzclose);
  std::string head(1 << 16, '\0');
  head.resize(file ? std::max(0, gzread(file.get(), head.data(), static_cast<unsigned>(head.size()))) : 0);
  return head;
}

}  // namespace lockstep::workloads::profiler
