#include "server/sessions/snapshot.h"

#include <zlib.h>

#include <cstdint>
#include <cstring>

#include "core/status.h"

namespace loopwise {
namespace {

constexpr std::string_view kMagic = "LOOPWISE";
constexpr uint32_t kVersion = 1;
constexpr size_t kHeaderBytes = kMagic.size() + sizeof(uint32_t) + sizeof(uint64_t);

template <typename T>
void Append(T value, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

template <typename T>
T Read(std::string_view bytes, size_t at) {
  T value = 0;
  std::memcpy(&value, bytes.data() + at, sizeof(value));
  return value;
}

uint32_t Checksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace

std::string EncodeSnapshot(const stored::Checkpoint& checkpoint) {
  const uint64_t length = checkpoint.ByteSizeLong();
  std::string snapshot(kMagic);
  snapshot.reserve(kHeaderBytes + length + sizeof(uint32_t));
  Append(kVersion, snapshot);
  Append(length, snapshot);
  checkpoint.AppendToString(&snapshot);
  Append(Checksum(snapshot), snapshot);
  return snapshot;
}

absl::StatusOr<stored::Checkpoint> DecodeSnapshot(std::string_view snapshot) {
  if (!snapshot.starts_with(kMagic)) return Invalid("snapshot: it is not a Loopwise snapshot");
  if (snapshot.size() < kHeaderBytes + sizeof(uint32_t)) {
    return Invalid("snapshot: it is damaged: it ends after ", snapshot.size(), " bytes");
  }
  if (const auto version = Read<uint32_t>(snapshot, kMagic.size()); version > kVersion) {
    return Invalid("snapshot: its format version is ", version, ", newer than the ", kVersion,
                   " that this server reads; use a newer server");
  }
  const size_t end = snapshot.size() - sizeof(uint32_t);
  const auto length = Read<uint64_t>(snapshot, kMagic.size() + sizeof(uint32_t));
  if (length != end - kHeaderBytes) {
    return Invalid("snapshot: it is damaged: its body has ", end - kHeaderBytes, " bytes, not ",
                   length);
  }
  if (Checksum(snapshot.substr(0, end)) != Read<uint32_t>(snapshot, end)) {
    return Invalid("snapshot: it is damaged: its checksum does not match");
  }
  stored::Checkpoint checkpoint;
  if (!checkpoint.ParseFromArray(snapshot.data() + kHeaderBytes, static_cast<int>(length))) {
    return Invalid("snapshot: it is damaged: its body cannot be read");
  }
  return checkpoint;
}

}  // namespace loopwise
