#include "common/input/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <optional>

#include "common/errors.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace lockstep {

namespace {

/// Closes a file descriptor at the end of its scope.
struct OpenFile {
  int descriptor;
  ~OpenFile() { close(descriptor); }
};

/// Holds back Ctrl-C and termination for its scope, so that they leave no temporary file behind.
class Uninterrupted {
 public:
  Uninterrupted() {
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    sigprocmask(SIG_BLOCK, &held, &before_);
  }
  ~Uninterrupted() { sigprocmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

/// What cannot be converted becomes U+FFFD, which the file's parser then reports with its line.
std::string to_utf8(std::string_view bytes, const char* encoding, size_t unit_size) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (converter == reinterpret_cast<iconv_t>(-1)) {
    throw InputError(fmt::format("this system cannot read {} text; save the file as UTF-8", encoding));
  }
  std::string input(bytes);
  std::string output(3 * input.size(), '\0');
  char* from = input.data();
  char* to = output.data();
  size_t left = input.size();
  size_t room = output.size();
  while (iconv(converter, &from, &left, &to, &room) == static_cast<size_t>(-1) && left >= unit_size) {
    constexpr std::string_view replacement = "\ufffd";
    to += replacement.copy(to, replacement.size());
    room -= replacement.size();
    from += unit_size;
    left -= unit_size;
  }
  iconv_close(converter);
  output.resize(output.size() - room);
  return output;
}

std::string any_to_utf8(std::string_view bytes) {
  // Text in our formats starts with an ASCII character, so UTF-16 without a mark shows by its zero byte.
  const bool two_bytes = bytes.size() >= 2;
  if (bytes.starts_with("\xff\xfe") || (two_bytes && bytes[0] != 0 && bytes[1] == 0)) {
    return to_utf8(bytes, "UTF-16LE", 2);
  }
  if (bytes.starts_with("\xfe\xff") || (two_bytes && bytes[0] == 0 && bytes[1] != 0)) {
    return to_utf8(bytes, "UTF-16BE", 2);
  }
  return is_utf8(bytes) ? std::string(bytes) : to_utf8(bytes, "WINDOWS-1252", 1);
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) {
      return false;
    }
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

bool write_and_close(const std::string& path, std::string_view bytes) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    return false;
  }
  const bool written = write_all(descriptor, bytes);
  return close(descriptor) == 0 && written;
}

/// Files written beside their places, and then moved in together or not at all.
class Replacement {
 public:
  ~Replacement() {
    for (const std::string& path : paths_) {
      unlink(temporary(path).c_str());
    }
  }

  void add(const std::string& path, std::string_view bytes) {
    // A link, a pipe or a device must be written through, not replaced.
    struct stat status {};
    const bool through = lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
    if (!through) {
      if (!guard_) {
        guard_.emplace();
      }
      paths_.push_back(path);
    }
    require(write_and_close(through ? path : temporary(path), bytes), path);
  }

  void commit() {
    for (const std::string& path : paths_) {
      require(rename(temporary(path).c_str(), path.c_str()) == 0, path);
    }
    paths_.clear();
  }

 private:
  static std::string temporary(const std::string& path) {
    return fmt::format("{}.{}.partial", path, getpid());
  }

  static void require(bool done, const std::string& path) {
    if (!done) {
      throw RunError(fmt::format("{}: cannot write the file: {}", path, std::strerror(errno)));
    }
  }

  std::optional<Uninterrupted> guard_;
  std::vector<std::string> paths_;
};

}  // namespace

std::string read_bytes(const std::string& path, std::int64_t limit) {
  const auto unreadable = [&] {
    return InputError(fmt::format("{}: cannot read the file: {}", path, std::strerror(errno)));
  };
  const auto too_large = [&] {
    return InputError(fmt::format("{}: the file is larger than the limit of {}; is it the right one?", path,
                                  exact(Bytes{static_cast<double>(limit)})));
  };
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    throw unreadable();
  }
  const OpenFile file{descriptor};
  struct stat status {};
  if (fstat(descriptor, &status) == 0 && status.st_size > limit) {
    throw too_large();
  }
  std::string bytes;
  bytes.reserve(status.st_size);
  std::array<char, 1 << 16> buffer{};
  while (const ssize_t count = read(descriptor, buffer.data(), buffer.size())) {
    if (count < 0 && errno != EINTR) {
      throw unreadable();
    }
    bytes.append(buffer.data(), std::max<ssize_t>(count, 0));
    if (std::ssize(bytes) > limit) {
      throw too_large();
    }
  }
  return bytes;
}

std::string decode_text(std::string_view bytes) {
  const std::string utf8 = any_to_utf8(bytes);
  constexpr std::string_view byte_order_mark = "\ufeff";
  std::string text;
  text.reserve(utf8.size());
  char previous = 0;
  for (const char letter : std::string_view(utf8).substr(utf8.starts_with(byte_order_mark) ? 3 : 0)) {
    if (letter != '\n' || previous != '\r') {
      text += letter == '\r' ? '\n' : letter;
    }
    previous = letter;
  }
  return text;
}

std::string read_text(const std::string& path, std::int64_t limit) {
  std::string text = decode_text(read_bytes(path, limit));
  if (const std::int64_t most = limit / limits::bytes_per_line; std::ranges::count(text, '\n') > most) {
    throw InputError(fmt::format("{}: it has more than the limit of {} lines; is it the right file?", path,
                                 with_commas(static_cast<double>(most))));
  }
  return text;
}

void prepare_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error && access(path.c_str(), W_OK | X_OK) != 0) {
    error.assign(errno, std::generic_category());
  }
  if (error) {
    throw InputError(
        fmt::format("{}: cannot write to this folder: {}; choose another", path, error.message()));
  }
}

void write_file(const std::string& path, std::string_view bytes) {
  Replacement replacement;
  replacement.add(path, bytes);
  replacement.commit();
}

void write_files(const std::vector<FileToWrite>& files) {
  Replacement replacement;
  for (const FileToWrite& file : files) {
    replacement.add(file.path, file.bytes);
  }
  replacement.commit();
}

}  // namespace lockstep
