// Saves and restores the state of core objects, in two tiers:
//
//   Durable   what the user would miss, in the user's units: settings, mode, trips, the last input,
//             kept rows, the model by value. Every release reads each earlier version of it.
//   Exact     whatever else makes the next action bit-identical. A build that has another version
//             of it drops it, and goes on from the durable tier without a bump.
//
// An object lists its fields once, in a method that serves both directions:
//
//   void Archive(StateArchive& archive) {
//     archive.Durable("filter", 1, [&] { archive.Reals("gain", gain_); });
//     if (!archive.Exact("filter", 1, [&] { archive.Reals("factor", factor_); })) Refactor();
//   }
//
// It is read into an object built from the same settings. The bytes may come from anyone, so every
// size is checked against that object or a bound, and every integer against its bounds. Adding,
// removing or reordering a field needs a new version of its section. For a durable section it also
// needs a branch on version() that reads the older ones.
//
// The state is a run of sections, which do not nest. All numbers are little-endian.
//
//   section   'D' or 'E', the name's length (1 byte), the name, the version (4 bytes), the length
//             of its records (4 bytes), and those records
//   record    the name's length (1 byte), the name, a count (4 bytes), and that many 8-byte values
//
// Format 1 was a run of records with no sections. There, Durable and Exact read their fields in
// place, as version 1; an object whose fields have moved since then branches on format().
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/math/matrix.h"

namespace loopwise {

inline constexpr int kStateVersion = 2;

class StateArchive {
 public:
  // Appends to `out`.
  explicit StateArchive(std::string* out) : out_(out) {}
  // Reads `in`, which is in `format`.
  StateArchive(std::string_view in, int format) : in_(in), format_(format) {}

  bool reading() const { return out_ == nullptr; }
  int format() const { return format_; }
  // False from the first failure on. Later fields are then left as they were.
  bool ok() const { return status_.ok(); }
  // The first failure, or an error if more than exact sections are left unread.
  absl::Status Finish();
  // Refuses what was read, for a check that the calls below cannot express.
  void Fail(std::string_view name, std::string_view cause);

  using Fields = absl::FunctionRef<void()>;
  // Writes a durable section of this version, or reads one of this version or an older one.
  void Durable(std::string_view name, int version, Fields fields);
  // Writes or reads an exact section. It returns false, and has not called `fields`, if the section
  // is absent or of another version: the caller must then rebuild those fields from durable ones.
  // After a failure it returns true, so nothing is ever rebuilt from state that was refused.
  [[nodiscard]] bool Exact(std::string_view name, int version, Fields fields);
  // Within a section: the version that it was written in.
  int version() const { return version_; }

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

  // Values whose count the settings fix: a span, or a contiguous Eigen object of the right size.
  template <typename Contiguous>
  void Reals(std::string_view name, Contiguous&& values) {
    Words(name, values.data(), static_cast<size_t>(values.size()));
  }

  // Likewise, for `rows` rows of `columns` values that lie apart: row i starts at `row(i)`.
  template <typename Row>
  void Scattered(std::string_view name, int rows, int columns, Row&& row) {
    if (!BeginRecord(name, static_cast<size_t>(rows) * columns)) return;
    for (int i = 0; i < rows; ++i) Copy(row(i), columns);
  }

  // A Matrix, RowMajorMatrix or Vector of `columns` ≥ 1 columns and up to `max_rows` rows, in its
  // own storage order. Reading resizes it.
  template <typename Table>
  void Rows(std::string_view name, Table& table, Eigen::Index columns, Eigen::Index max_rows) {
    if (reading()) {
      const Eigen::Index rows = StoredRows(name, columns, max_rows);
      if (ok()) table.resize(rows, columns);
    }
    Reals(name, table);
  }

  // For a reader of an old version: passes over records until the next one has this name.
  void SkipTo(std::string_view name);

 private:
  enum class Tier : char { kDurable = 'D', kExact = 'E' };

  void WriteSection(Tier tier, std::string_view name, int version, Fields fields);
  void ReadSection(std::string_view name, std::string_view records, int version, Fields fields);
  void SkipExactSections();
  // Whether `count` values may now be copied.
  bool BeginRecord(std::string_view name, size_t count);
  void Copy(void* words, size_t count);
  void Words(std::string_view name, void* words, size_t count);
  int64_t Bounded(std::string_view name, int64_t value, int64_t low, int64_t high);
  Eigen::Index StoredRows(std::string_view name, Eigen::Index columns, Eigen::Index max_rows);

  std::string* out_ = nullptr;
  std::string_view in_;  // what is left; within a section, of that section
  int format_ = kStateVersion;
  int version_ = 1;
  absl::Status status_;
};

}  // namespace loopwise
