#include <google/protobuf/text_format.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "tests/fuzz/target.h"

namespace loopwise {
namespace {

using google::protobuf::FieldDescriptor;

double AwkwardReal(Random& random) {
  using Real = std::numeric_limits<double>;
  constexpr std::array kValues = {0.0,
                                  1.0,
                                  0.5,
                                  2.0,
                                  1e-9,
                                  1e9,
                                  1e99,
                                  1e-300,
                                  Real::max(),
                                  Real::denorm_min(),
                                  0.999,
                                  1e-160,
                                  1e160,
                                  Real::infinity(),
                                  Real::quiet_NaN()};
  if (random.Next() % 4 == 0) return 4 * random.Uniform() - 2;
  return random.Sign() * kValues[random.Next() % kValues.size()];
}

uint64_t AwkwardInteger(Random& random) {
  if (random.Next() % 2 == 0) return random.Next() % 8;
  return (uint64_t{1} << (random.Next() % 64)) - random.Next() % 2;
}

// Stored state is named records of 8-byte values, so most damage goes just after a record's header.
std::string Bent(std::string bytes, Random& random) {
  if (bytes.size() < 32 || random.Next() % 16 == 0) {
    bytes.resize(random.Next() % (bytes.size() + 200), 'x');
    return bytes;
  }
  std::vector<size_t> starts;
  for (size_t at = 0; at + 5 + static_cast<uint8_t>(bytes[at]) + 8 <= bytes.size();) {
    if (bytes[at] == 'D' || bytes[at] == 'E') {  // a section's header; no name is that long
      starts.push_back(at + 2 + static_cast<uint8_t>(bytes[at + 1]));
      at = starts.back() + 8;
      if (at > bytes.size()) starts.pop_back();
      continue;
    }
    uint32_t count = 0;
    at += 1 + static_cast<uint8_t>(bytes[at]);
    std::memcpy(&count, &bytes[at], sizeof(count));
    at += sizeof(count);
    if (at + 8 * size_t{count} >= bytes.size()) break;
    if (count > 0) starts.push_back(at + 8 * (random.Next() % count));
    at += 8 * size_t{count};
  }
  const size_t at = starts.empty() || random.Next() % 8 == 0
                        ? random.Next() % (bytes.size() - 8)
                        : starts[random.Next() % starts.size()];
  const uint64_t word = random.Next() % 2 == 0 ? AwkwardInteger(random)
                                               : std::bit_cast<uint64_t>(AwkwardReal(random));
  std::memcpy(&bytes[at], &word, sizeof(word));
  return bytes;
}

// A repeated field gets a new element, which then changes places with any of the others.
void Assign(Message& message, const FieldDescriptor* field, Random& random) {
  const auto& fields = *message.GetReflection();
  const bool many = field->is_repeated();
  const uint64_t integer = AwkwardInteger(random);
  const auto put = [&](auto set, auto add, const auto& value) {
    (fields.*(many ? add : set))(&message, field, value);
  };
  using R = google::protobuf::Reflection;
  using PutString = void (R::*)(Message*, const FieldDescriptor*, std::string) const;
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return put(&R::SetDouble, &R::AddDouble, AwkwardReal(random));
    case FieldDescriptor::CPPTYPE_UINT32:
      return put(&R::SetUInt32, &R::AddUInt32, static_cast<uint32_t>(integer));
    case FieldDescriptor::CPPTYPE_UINT64:
      return put(&R::SetUInt64, &R::AddUInt64, integer);
    case FieldDescriptor::CPPTYPE_INT32:
      return put(&R::SetInt32, &R::AddInt32, static_cast<int32_t>(integer));
    case FieldDescriptor::CPPTYPE_INT64:
      return put(&R::SetInt64, &R::AddInt64, static_cast<int64_t>(integer));
    case FieldDescriptor::CPPTYPE_BOOL:
      return put(&R::SetBool, &R::AddBool, integer % 2 == 0);
    case FieldDescriptor::CPPTYPE_ENUM:
      return put(&R::SetEnumValue, &R::AddEnumValue, static_cast<int>(integer % 9));
    case FieldDescriptor::CPPTYPE_STRING:
      return put(static_cast<PutString>(&R::SetString), static_cast<PutString>(&R::AddString),
                 field->type() == FieldDescriptor::TYPE_BYTES && !many
                     ? Bent(fields.GetString(message, field), random)
                     : std::string(integer % 200, 'n'));
    case FieldDescriptor::CPPTYPE_FLOAT:
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return;
  }
}

}  // namespace

void Mutate(Message& message, Random& random) {
  const auto& fields = *message.GetReflection();
  const auto& type = *message.GetDescriptor();
  if (type.field_count() == 0) return;
  std::vector<const FieldDescriptor*> present;
  fields.ListFields(message, &present);
  const FieldDescriptor* field = !present.empty() && random.Next() % 4 != 0
                                     ? present[random.Next() % present.size()]
                                     : type.field(random.Next() % type.field_count());
  const int size = field->is_repeated() ? fields.FieldSize(message, field) : 0;
  const int index = size > 0 ? static_cast<int>(random.Next() % size) : 0;
  const bool grow = size == 0 || random.Next() % 8 == 0;
  if (random.Next() % 24 == 0) {
    fields.ClearField(&message, field);
  } else if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) {
    Assign(message, field, random);
    if (size > 0) fields.SwapElements(&message, field, index, size);
    if (!grow) fields.RemoveLast(&message, field);
  } else if (!field->is_repeated()) {
    Mutate(*fields.MutableMessage(&message, field), random);
  } else if (grow) {
    Message& added = *fields.AddMessage(&message, field);
    if (size > 0) added.CopyFrom(fields.GetRepeatedMessage(message, field, index));
    Mutate(added, random);
  } else {
    Mutate(*fields.MutableRepeatedMessage(&message, field, index), random);
  }
}

void ParseText(const std::string& text, Message& message) {
  if (!google::protobuf::TextFormat::ParseFromString(text, &message)) std::abort();
}

}  // namespace loopwise
