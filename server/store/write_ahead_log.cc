#include "server/store/write_ahead_log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <tuple>
#include <utility>

#include "core/check.h"
#include "core/status.h"

namespace loopwise {
namespace {

constexpr uint64_t kMaxFileBytes = 512 << 20;  // past this, draining has fallen too far behind
constexpr uint64_t kWindowBytes = 2 << 20;

struct Frame {
  uint64_t checksum, session, step, length;

  uint64_t Checksum(const char* record, uint64_t epoch) const {
    const std::array numbers = {session, step, length};
    return XXH3_64bits_withSeed(record, length,
                                XXH3_64bits_withSeed(numbers.data(), sizeof(numbers), epoch));
  }
};

absl::Status Failure() { return absl::ErrnoToStatus(errno, "the store's write-ahead log"); }

uint64_t SizeOf(int file) { return std::max<off_t>(lseek(file, 0, SEEK_END), 0); }

}  // namespace

absl::StatusOr<std::unique_ptr<WriteAheadLog>> WriteAheadLog::Open(const std::string& folder,
                                                                   uint64_t epoch) {
  std::unique_ptr<WriteAheadLog> log(new WriteAheadLog(epoch));
  for (const int i : {0, 1}) {
    const std::string path = absl::StrCat(folder, "/intake-", i);
    log->files_[i] = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (log->files_[i] < 0) return Failure();
    log->sealed_bytes_[i] = SizeOf(log->files_[i]);
  }
  return log;
}

WriteAheadLog::~WriteAheadLog() {
  for (const int file : files_) {
    if (file >= 0) close(file);
  }
}

absl::Status WriteAheadLog::Append(const Entry& entry) {
  Frame frame{0, entry.session, entry.step, entry.record.size()};
  const std::array<iovec, 2> parts = {
      {{&frame, sizeof(frame)}, {const_cast<char*>(entry.record.data()), entry.record.size()}}};
  const uint64_t size = sizeof(frame) + frame.length;
  const std::lock_guard lock(mutex_);
  Expect(epoch_ - drained_ < files_.size(), "steps never overwrite an epoch that awaits draining");
  if (bytes_ + size > kMaxFileBytes) return absl::UnavailableError("the store's disk is behind");
  frame.checksum = frame.Checksum(entry.record.data(), epoch_);
  const ssize_t written = pwritev(files_[epoch_ % 2], parts.data(), parts.size(), bytes_);
  if (std::cmp_not_equal(written, size)) return absl::UnavailableError("the store's disk is full");
  bytes_ += size;
  return absl::OkStatus();
}

bool WriteAheadLog::Seal() {
  const std::lock_guard lock(mutex_);
  const auto large = [](int file) { return SizeOf(file) > kWindowBytes; };
  if (drained_ == epoch_ && (bytes_ > 0 || std::ranges::any_of(files_, large))) {
    sealed_bytes_[epoch_++ % 2] = std::exchange(bytes_, 0);
  }
  return has_sealed();
}

absl::Status WriteAheadLog::ReadAllSealed(Taker take) {
  for (uint64_t epoch = drained_; epoch < epoch_; ++epoch) {
    LOOPWISE_RETURN_IF_ERROR(ReadEpoch(epoch, take));
  }
  return absl::OkStatus();
}

absl::Status WriteAheadLog::ReadEpoch(uint64_t epoch, Taker take) {
  Expect(epoch < epoch_, "only a sealed epoch is read");
  const uint64_t end = sealed_bytes_[epoch % 2];
  uint64_t wanted = kWindowBytes;
  bool torn = false;
  for (uint64_t start = 0; !torn && start + sizeof(Frame) <= end;) {
    const uint64_t size = std::min(wanted, end - start);
    if (window_.size() < size) window_.resize(size);
    if (std::cmp_not_equal(pread(files_[epoch % 2], window_.data(), size, start), size)) {
      return Failure();
    }
    entries_.clear();
    uint64_t at = 0;
    for (Frame frame{}; at + sizeof(frame) <= size; at += sizeof(frame) + frame.length) {
      std::memcpy(&frame, &window_[at], sizeof(frame));
      const char* record = window_.data() + at + sizeof(frame);
      torn = frame.length > end - start - at - sizeof(frame);
      wanted = std::max(kWindowBytes, sizeof(frame) + frame.length);
      if (torn || frame.length > size - at - sizeof(frame)) break;
      torn = frame.checksum != frame.Checksum(record, epoch);
      if (torn) break;
      entries_.push_back({frame.session, frame.step, {record, frame.length}});
    }
    LOOPWISE_RETURN_IF_ERROR(take(entries_));
    start += at;
  }
  return absl::OkStatus();
}

void WriteAheadLog::Drained() {
  const int file = files_[drained_ % 2];
  const uint64_t kept = std::max(kWindowBytes, 2 * sealed_bytes());
  // A failure only leaves the file larger than it need be.
  if (SizeOf(file) > kept) std::ignore = ftruncate(file, static_cast<off_t>(kept));
  const std::lock_guard lock(mutex_);
  ++drained_;
}

absl::Status WriteAheadLog::Clear() {
  for (const int file : files_) {
    if (SizeOf(file) > 0 && ftruncate(file, 0) != 0) return Failure();
  }
  return absl::OkStatus();
}

}  // namespace loopwise
