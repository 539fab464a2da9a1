// Small operations on text: names as users type them, and numbers as people read them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

std::string lower_case(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
/// Split at spaces, tabs and line ends.
std::vector<std::string> words_of(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// Whether two names differ at most in letter case, in '-' against '_', and in surrounding spaces.
bool same_name(std::string_view a, std::string_view b);

bool is_utf8(std::string_view text);

/// The end of a message about an unknown name: `did you mean "tp"?`, or else the list of known names.
std::string suggest(std::string_view unknown, const std::vector<std::string>& known);

/// A user's text for a message: in quotes, shortened, and with control characters escaped.
std::string quote(std::string_view text);

/// The finite number that all of `text` spells, if it does.
std::optional<double> parse_number(std::string_view text);

/// "16,384"
std::string with_commas(double number);
/// "1 node", "2,048 nodes"
std::string counted(size_t count, std::string_view one, std::string_view many);
/// Three significant figures: "6.72", "430".
std::string three_figures(double number);
/// "$4.76", "$600M"
std::string dollars(double amount);
/// "405B", "15.6T"
std::string abbreviated(double count);

}  // namespace lockstep
