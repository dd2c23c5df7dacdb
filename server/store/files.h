// Small files that must outlast a power cut.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace loopwise {

// The error is NotFound if there is no such file.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path);

// Puts a file's contents on the disk, or a folder's list of names. A new name needs the second.
absl::Status SyncPath(const std::filesystem::path& path);

// Replaces the file whole or not at all, and syncs it and its folder.
absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view contents);

// Creates the folder and those above it, if need be, and syncs the name of each new one.
absl::Status CreateFolder(const std::filesystem::path& path);

}  // namespace loopwise
