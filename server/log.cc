#include "server/log.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/time/clock.h"

namespace loopwise {
namespace {

std::atomic<LogLevel> lowest_level = LogLevel::kInfo;

}  // namespace

void SetLogLevel(LogLevel lowest) { lowest_level = lowest; }

void WriteLog(LogLevel level, absl::string_view text) {
  if (level < lowest_level) return;
  constexpr std::array kNames = {" info ", " warning ", " error "};
  std::string line = absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone());
  line += kNames[static_cast<size_t>(level)];
  for (const char c : text) {
    line += static_cast<unsigned char>(c) < ' ' ? absl::CEscape({&c, 1}) : std::string(1, c);
  }
  line += '\n';
  std::fputs(line.c_str(), stderr);
}

}  // namespace loopwise
