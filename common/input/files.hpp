// Reading files as people save them, and writing results whole or not at all.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/limits.hpp"

namespace lockstep {

/// Throws InputError if the file cannot be read or is larger than `limit`.
std::string read_bytes(const std::string& path, std::int64_t limit = limits::file_bytes);

/// UTF-8 with "\n" line ends, from UTF-8, UTF-16 or Windows-1252 with any line ends and byte-order mark.
std::string decode_text(std::string_view bytes);

/// Also throws for more lines than `limit` allows.
std::string read_text(const std::string& path, std::int64_t limit = limits::file_bytes);

/// Creates the folder and its parents. Throws InputError if that fails or the folder is not writable, so
/// call it before long work.
void prepare_folder(const std::string& path);

/// Replaces the file in one step, so that no reader and no crash sees half of it. Throws RunError.
void write_file(const std::string& path, std::string_view bytes);

struct FileToWrite {
  std::string path;
  std::string bytes;
};

/// For files that make one result: if any cannot be written, none is replaced. Throws RunError.
void write_files(const std::vector<FileToWrite>& files);

}  // namespace lockstep
