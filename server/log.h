// One line per event on standard error. Secrets never pass through here.
#pragma once

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace loopwise {

enum class LogLevel : uint8_t { kInfo, kWarning, kError };

void SetLogLevel(LogLevel lowest);
// Control characters are escaped, so that users' text cannot forge a line.
void WriteLog(LogLevel level, absl::string_view text);

template <typename... Parts>
void Log(LogLevel level, const Parts&... parts) {
  WriteLog(level, absl::StrCat(parts...));
}

}  // namespace loopwise
