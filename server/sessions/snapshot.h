// The snapshot file: "LOOPWISE", the format version (4 bytes), the body's length (8 bytes), the
// body (a stored.Checkpoint), and the CRC-32 of all that (4 bytes). Numbers are little-endian.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/store/records.pb.h"

namespace loopwise {

// These two reuse the memory of the checkpoint's state, which is nearly all of it.
std::string SerializeCheckpoint(stored::Checkpoint checkpoint);
std::string EncodeSnapshot(stored::Checkpoint checkpoint);
// Adds the next piece of a snapshot that is arriving, and seldom moves what has come so far.
void AppendToSnapshot(std::string_view chunk, std::string& snapshot);
absl::StatusOr<stored::Checkpoint> DecodeSnapshot(std::string_view snapshot);

}  // namespace loopwise
