// Dates as logs, spreadsheets and `date` write them.
#pragma once

#include <string_view>

#include "common/units.hpp"

namespace lockstep {

/// Whether `text` is meant as a date, even one that parse_date refuses, and not as a number or a duration.
bool looks_like_date(std::string_view text);

/// Unix time, from a date that starts with its year or names its month in English. A weekday, a time of day
/// and an offset from UTC are optional. Throws InputError for anything else, such as 01/05/2024.
Seconds parse_date(std::string_view text);

}  // namespace lockstep
