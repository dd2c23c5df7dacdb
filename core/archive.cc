#include "core/archive.h"

#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"

namespace loopwise {
namespace {

static_assert(std::endian::native == std::endian::little, "stored state is little-endian");

constexpr size_t kWordBytes = 8;

// How a record starts, and a section after its tier: a name, and a count or a version.
struct Label {
  std::string_view name;
  uint32_t number = 0;
};

struct Section {
  char tier = 0;
  Label label;
  std::string_view records;
};

void AppendLabel(const Label& label, std::string& out) {
  out.push_back(static_cast<char>(label.name.size()));
  out.append(label.name).append(reinterpret_cast<const char*>(&label.number), sizeof(label.number));
}

// Each of these takes its item off the front of `in`, unless that is too short.

std::optional<uint32_t> TakeNumber(std::string_view& in) {
  uint32_t number = 0;
  if (in.size() < sizeof(number)) return std::nullopt;
  std::memcpy(&number, in.data(), sizeof(number));
  in.remove_prefix(sizeof(number));
  return number;
}

std::optional<Label> TakeLabel(std::string_view& in) {
  if (in.empty()) return std::nullopt;
  const std::string_view name = in.substr(1, static_cast<uint8_t>(in[0]));
  std::string_view rest = in.substr(1 + name.size());
  const std::optional<uint32_t> number = TakeNumber(rest);
  if (!number) return std::nullopt;
  in = rest;
  return Label{name, *number};
}

std::optional<Section> TakeSection(std::string_view& in) {
  if (in.empty()) return std::nullopt;
  std::string_view rest = in.substr(1);
  const std::optional<Label> label = TakeLabel(rest);
  const std::optional<uint32_t> length = TakeNumber(rest);
  if (!label || !length || *length > rest.size()) return std::nullopt;
  const Section section{in[0], *label, rest.substr(0, *length)};
  in = rest.substr(*length);
  return section;
}

}  // namespace

absl::Status StateArchive::Finish() {
  if (format_ > 1) SkipExactSections();
  if (ok() && !in_.empty()) return absl::DataLossError("state: it has bytes past its last field");
  return status_;
}

void StateArchive::Fail(std::string_view name, std::string_view cause) {
  status_.Update(
      absl::DataLossError(absl::StrCat("state.", std::string(name), ": ", std::string(cause))));
}

void StateArchive::Durable(std::string_view name, int version, Fields fields) {
  if (!ok()) return;
  if (!reading()) return WriteSection(Tier::kDurable, name, version, fields);
  if (format_ == 1) return fields();
  SkipExactSections();
  const std::optional<Section> section = TakeSection(in_);
  if (!section || Tier{section->tier} != Tier::kDurable || section->label.name != name) {
    return Fail(name, "it is missing, or cut short");
  }
  const uint32_t stored = section->label.number;
  if (stored < 1 || std::cmp_greater(stored, version)) {
    return Fail(name, absl::StrCat("it is of version ", stored, ", and this Loopwise reads 1 to ",
                                   version, "; use a newer server"));
  }
  ReadSection(name, section->records, static_cast<int>(stored), fields);
}

bool StateArchive::Exact(std::string_view name, int version, Fields fields) {
  if (!ok()) return true;
  if (!reading()) {
    WriteSection(Tier::kExact, name, version, fields);
    return true;
  }
  if (format_ == 1) {
    if (version == 1) fields();
    return version == 1;
  }
  // Another build may have written exact sections that this one has never heard of.
  std::string_view rest = in_;
  while (const std::optional<Section> section = TakeSection(rest)) {
    if (Tier{section->tier} != Tier::kExact) break;
    if (section->label.name != name || std::cmp_not_equal(section->label.number, version)) continue;
    in_ = rest;
    ReadSection(name, section->records, version, fields);
    return true;
  }
  return false;
}

void StateArchive::WriteSection(Tier tier, std::string_view name, int version, Fields fields) {
  out_->push_back(static_cast<char>(tier));
  AppendLabel({name, static_cast<uint32_t>(version)}, *out_);
  out_->append(sizeof(uint32_t), 0);  // room for the length
  const size_t start = out_->size();
  version_ = version;
  fields();
  const auto length = static_cast<uint32_t>(out_->size() - start);
  std::memcpy(out_->data() + start - sizeof(length), &length, sizeof(length));
}

void StateArchive::ReadSection(std::string_view name, std::string_view records, int version,
                               Fields fields) {
  const std::string_view rest = std::exchange(in_, records);
  version_ = version;
  fields();
  if (!in_.empty()) Fail(name, "it has bytes past its last field");
  in_ = rest;
}

void StateArchive::SkipExactSections() {
  while (in_.starts_with(static_cast<char>(Tier::kExact)) && TakeSection(in_)) continue;
}

void StateArchive::SkipTo(std::string_view name) {
  while (ok()) {
    std::string_view rest = in_;
    const std::optional<Label> label = TakeLabel(rest);
    if (!label || label->number > rest.size() / kWordBytes) return Fail(name, "it is missing");
    if (label->name == name) return;
    in_ = rest.substr(kWordBytes * label->number);
  }
}

bool StateArchive::BeginRecord(std::string_view name, size_t count) {
  if (!ok()) return false;
  if (!reading()) {
    AppendLabel({name, static_cast<uint32_t>(count)}, *out_);
    return true;
  }
  const std::optional<Label> label = TakeLabel(in_);
  if (!label || label->name != name) {
    Fail(name, "it is missing");
  } else if (label->number != count || count > in_.size() / kWordBytes) {
    Fail(name, absl::StrCat("it does not hold ", count, " values"));
  }
  return ok();
}

void StateArchive::Copy(void* words, size_t count) {
  const size_t bytes = kWordBytes * count;
  if (bytes == 0) return;
  if (reading()) {
    std::memcpy(words, in_.data(), bytes);
    in_.remove_prefix(bytes);
  } else {
    out_->append(static_cast<const char*>(words), bytes);
  }
}

void StateArchive::Words(std::string_view name, void* words, size_t count) {
  if (BeginRecord(name, count)) Copy(words, count);
}

int64_t StateArchive::Bounded(std::string_view name, int64_t value, int64_t low, int64_t high) {
  int64_t stored = value;
  Words(name, &stored, 1);
  if (!reading() || (stored >= low && stored <= high)) return stored;
  Fail(name, absl::StrCat(stored, " is outside [", low, ", ", high, "]"));
  return value;
}

Eigen::Index StateArchive::StoredRows(std::string_view name, Eigen::Index columns,
                                      Eigen::Index max_rows) {
  std::string_view rest = in_;
  const std::optional<Label> label = TakeLabel(rest);
  if (!label || label->name != name || label->number > rest.size() / kWordBytes) {
    Fail(name, "it is missing, or cut short");
    return 0;
  }
  const Eigen::Index count = label->number;
  if (count % columns != 0 || count / columns > max_rows) {
    Fail(name, absl::StrCat("its ", count, " values are not up to ", max_rows, " whole rows of ",
                            columns));
  }
  return count / columns;
}

}  // namespace loopwise
