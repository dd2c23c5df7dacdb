#include "server/sessions/snapshot.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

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

uint64_t BodyBytes(std::string_view snapshot) {
  return Read<uint64_t>(snapshot, kMagic.size() + sizeof(uint32_t));
}

uint32_t Checksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace

// Protobuf reads fields in any order, so the state goes last, and the rest is put in front of it.
std::string SerializeCheckpoint(stored::Checkpoint checkpoint) {
  using google::protobuf::io::CodedOutputStream;
  constexpr uint32_t kLengthDelimited = 2;
  std::string state = std::move(*checkpoint.mutable_state());
  checkpoint.clear_state();
  std::string front;
  {
    google::protobuf::io::StringOutputStream stream(&front);
    CodedOutputStream out(&stream);
    checkpoint.SerializeToCodedStream(&out);
    out.WriteTag(stored::Checkpoint::kStateFieldNumber << 3 | kLengthDelimited);
    out.WriteVarint64(state.size());
  }
  state.insert(0, front);
  return state;
}

std::string EncodeSnapshot(stored::Checkpoint checkpoint) {
  std::string snapshot = SerializeCheckpoint(std::move(checkpoint));
  std::string header(kMagic);
  Append(kVersion, header);
  Append(uint64_t{snapshot.size()}, header);
  snapshot.insert(0, header);
  Append(Checksum(snapshot), snapshot);
  return snapshot;
}

// The length in the header is not to be trusted, so it only ever caps the room.
void AppendToSnapshot(std::string_view chunk, std::string& snapshot) {
  constexpr size_t kGrowth = 8;
  if (snapshot.size() >= kHeaderBytes && snapshot.size() + chunk.size() > snapshot.capacity()) {
    const uint64_t whole = kHeaderBytes + BodyBytes(snapshot) + sizeof(uint32_t);
    snapshot.reserve(std::min<uint64_t>(whole, kGrowth * snapshot.size()));
  }
  snapshot += chunk;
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
  const auto length = BodyBytes(snapshot);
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
