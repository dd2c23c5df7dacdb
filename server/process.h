// What the server needs of the operating system: its folders, its signals and its parent.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace loopwise {

// Call it before any thread starts. Files become private, and signals wait for WaitForStop.
void PrepareProcess(int64_t max_memory_bytes);

// Creates the folder if need be, and holds it against other servers until the process ends.
absl::Status LockDataFolder(const std::string& path);

// A folder that only this user can enter. It is removed when the process ends by itself.
absl::StatusOr<std::string> MakeTemporaryFolder();

// Returns on SIGTERM or SIGINT or, with `follow_parent`, once the parent is gone or has closed our
// standard input. The process then has four seconds to end: every answered step is on disk already.
void WaitForStop(bool follow_parent);

// Ends the process.
[[noreturn]] void Exit(int code);

}  // namespace loopwise
