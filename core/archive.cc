#include "core/archive.h"

#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace loopwise {

static_assert(std::endian::native == std::endian::little, "stored state is little-endian");

absl::Status StateArchive::Finish() const {
  if (ok() && !in_.empty()) return absl::DataLossError("state: it has bytes past its last field");
  return status_;
}

void StateArchive::Fail(std::string_view name, std::string_view cause) {
  status_.Update(
      absl::DataLossError(absl::StrCat("state.", std::string(name), ": ", std::string(cause))));
}

void StateArchive::Words(std::string_view name, void* words, size_t count) {
  if (!ok()) return;
  const size_t bytes = 8 * count;
  const auto stated = static_cast<uint32_t>(count);
  const std::string_view size(reinterpret_cast<const char*>(&stated), sizeof(stated));
  if (!reading()) {
    out_->push_back(static_cast<char>(name.size()));
    out_->append(name).append(size).append(static_cast<const char*>(words), bytes);
    return;
  }
  const size_t header = 1 + name.size() + size.size();
  if (in_.size() < header || static_cast<uint8_t>(in_[0]) != name.size() ||
      in_.substr(1, name.size()) != name) {
    Fail(name, "it is missing");
  } else if (in_.substr(1 + name.size(), size.size()) != size || in_.size() - header < bytes) {
    Fail(name, absl::StrCat("it does not hold ", count, " values"));
  } else {
    if (bytes > 0) std::memcpy(words, in_.data() + header, bytes);
    in_.remove_prefix(header + bytes);
  }
}

int64_t StateArchive::Bounded(std::string_view name, int64_t value, int64_t low, int64_t high) {
  int64_t stored = value;
  Words(name, &stored, 1);
  if (!reading() || (stored >= low && stored <= high)) return stored;
  Fail(name, absl::StrCat(stored, " is outside [", low, ", ", high, "]"));
  return value;
}

}  // namespace loopwise
