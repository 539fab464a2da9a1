#include "common/input/json_lines.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace lockstep {
namespace {

/// Steps through the text a string, a comment or a character at a time, and knows how deep it is.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  bool at_end() const { return at_ >= text_.size(); }
  int depth() const { return depth_; }
  std::string_view token() const { return text_.substr(at_, end_of_token() - at_); }
  bool is_blank() const { return std::string_view(" \t\r\n/").find(text_[at_]) != std::string_view::npos; }
  size_t line() const { return 1 + std::ranges::count(text_.substr(0, at_), '\n'); }

  void advance() {
    depth_ += token() == "[" || token() == "{" ? 1 : 0;
    depth_ -= token() == "]" || token() == "}" ? 1 : 0;
    at_ = end_of_token();
  }

 private:
  size_t end_of_token() const {
    size_t last = at_;
    if (text_[at_] == '"') {
      do {
        last += text_[last] == '\\' ? 2 : 1;
      } while (last < text_.size() && text_[last] != '"');
    } else if (text_.substr(at_, 2) == "//") {
      last = std::min(text_.find('\n', at_), text_.size());
    } else if (text_.substr(at_, 2) == "/*") {
      last = std::min(text_.find("*/", at_ + 2), text_.size()) + 1;
    }
    return last + 1;
  }

  std::string_view text_;
  size_t at_ = 0;
  int depth_ = 0;
};

/// Moves to the bracket that opens the member. The last string before that is its key.
void find_list(Scanner& scanner, std::string_view key) {
  for (std::string_view last_string; !scanner.at_end(); scanner.advance()) {
    const std::string_view token = scanner.token();
    if (token.starts_with('"')) {
      last_string = token.substr(1, token.size() - 2);
    } else if (token == "[" && scanner.depth() == 1 && same_name(last_string, key)) {
      return;
    }
  }
}

}  // namespace

size_t line_of_item(std::string_view text, std::string_view key, size_t item) {
  Scanner scanner(text);
  if (!key.empty()) {
    find_list(scanner, key);
  }
  const int inside = scanner.depth() + 1;
  for (size_t commas = 0; !scanner.at_end(); scanner.advance()) {
    if (scanner.depth() == inside && !scanner.is_blank()) {
      if (commas == item) {
        break;
      }
      commas += scanner.token() == "," ? 1 : 0;
    }
  }
  return scanner.line();
}

}  // namespace lockstep
