// Saves and restores the state of core objects, as a run of named records.
//
// An object lists its fields once, in an `Archive(StateArchive&)` method that serves both
// directions. It is read into an object built from the same settings. The bytes may come from
// anyone, so every size is checked against that object, and every integer against its bounds.
//
// A record is: name length (1 byte), name, count (4 bytes), then count 8-byte values, all
// little-endian. Adding, removing or reordering a field needs a new kStateVersion, and a branch on
// version() that reads the older ones.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "core/math/matrix.h"

namespace loopwise {

inline constexpr int kStateVersion = 1;

class StateArchive {
 public:
  // Appends to `out`.
  explicit StateArchive(std::string* out) : out_(out) {}
  // Reads `in`, which format `version` wrote.
  StateArchive(std::string_view in, int version) : in_(in), version_(version) {}

  bool reading() const { return out_ == nullptr; }
  int version() const { return version_; }
  // False from the first failure on. Later fields are then left as they were.
  bool ok() const { return status_.ok(); }
  // The first failure, or an error if bytes are left unread.
  absl::Status Finish() const;
  // Refuses what was read, for a check that the calls below cannot express.
  void Fail(std::string_view name, std::string_view cause);

  void Real(std::string_view name, double& value) { Words(name, &value, 1); }
  void Bits(std::string_view name, uint64_t& value) { Words(name, &value, 1); }
  void Bool(std::string_view name, bool& value) { Integer(name, value, 0, 1); }

  // An integer or enum in [low, high]. The default suits a counter.
  template <typename T>
  void Integer(std::string_view name, T& value, int64_t low = 0,
               int64_t high = sizeof(T) < 8 ? std::numeric_limits<int32_t>::max() - 1
                                            : std::numeric_limits<int64_t>::max() / 2) {
    value = static_cast<T>(Bounded(name, static_cast<int64_t>(value), low, high));
  }

  // Values whose count the settings fix: a span, or an Eigen object of the right size.
  template <typename Contiguous>
  void Reals(std::string_view name, Contiguous&& values) {
    Words(name, values.data(), static_cast<size_t>(values.size()));
  }

 private:
  void Words(std::string_view name, void* words, size_t count);
  int64_t Bounded(std::string_view name, int64_t value, int64_t low, int64_t high);

  std::string* out_ = nullptr;
  std::string_view in_;
  int version_ = kStateVersion;
  absl::Status status_;
};

}  // namespace loopwise
