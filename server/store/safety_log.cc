#include "server/store/safety_log.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "core/status.h"
#include "server/log.h"
#include "server/store/files.h"

namespace loopwise {
namespace {

constexpr uint32_t kFormat = 1;
constexpr size_t kSlotBytes = 512 << 10;  // some ten thousand entries of small loops
// An update can be refused and a trip cannot, so updates leave half of the room to trips.
constexpr size_t kUpdateBytes = kSlotBytes / 2;

struct SlotHeader {
  uint64_t checksum, length;
};

// An empty table if the slot was never written, and nothing if it is torn or damaged.
std::optional<stored::SafetyTable> ReadSlot(std::string_view slot) {
  SlotHeader header{};
  std::memcpy(&header, slot.data(), sizeof(header));
  if (header.checksum == 0 && header.length == 0) return stored::SafetyTable();
  const std::string_view body = slot.substr(sizeof(header), header.length);
  stored::SafetyTable table;
  if (XXH3_64bits(body.data(), body.size()) != header.checksum ||
      !table.ParseFromArray(body.data(), static_cast<int>(body.size()))) {
    return std::nullopt;
  }
  return table;
}

// A power cut can tear only the slot that was being written, whose change was never answered.
absl::StatusOr<stored::SafetyTable> NewestTable(const std::string& path, std::string_view file) {
  const bool whole = file.size() == 2 * kSlotBytes;
  const auto first = whole ? ReadSlot(file.substr(0, kSlotBytes)) : std::nullopt;
  const auto second = whole ? ReadSlot(file.substr(kSlotBytes)) : std::nullopt;
  if (first && second) return first->generation() > second->generation() ? *first : *second;
  if (!first && !second) {
    return absl::DataLossError(
        path + " is damaged. Move it away to start without it, and then check each loop's limits");
  }
  Log(LogLevel::kWarning, "half of ", path,
      " cannot be read. Unless a power cut did that, the latest update or trip may be lost");
  return first ? *first : *second;
}

// A limit on the size of files (ulimit -f) forbids even to overwrite one, but spares a mapping.
// That is only the second choice, since a failing disk answers it with a signal.
bool Overwrite(int file, std::string_view bytes, off_t offset) {
  rlimit largest{};
  getrlimit(RLIMIT_FSIZE, &largest);
  if (offset + bytes.size() <= largest.rlim_cur) {
    return std::cmp_equal(pwrite(file, bytes.data(), bytes.size(), offset), bytes.size());
  }
  void* const mapped = mmap(nullptr, bytes.size(), PROT_WRITE, MAP_SHARED, file, offset);
  if (mapped == MAP_FAILED) return false;
  std::memcpy(mapped, bytes.data(), bytes.size());
  return munmap(mapped, bytes.size()) == 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<SafetyLog>> SafetyLog::Open(const std::filesystem::path& folder,
                                                           bool durable) {
  std::unique_ptr<SafetyLog> log(new SafetyLog(folder / "safety", durable));
  if (!durable) return log;
  const absl::StatusOr<std::string> bytes = ReadFile(log->path_);
  if (!absl::IsNotFound(bytes.status())) {
    LOOPWISE_RETURN_IF_ERROR(bytes.status());
    LOOPWISE_ASSIGN_OR_RETURN(log->table_, NewestTable(log->path_.string(), *bytes));
  }
  if (log->table_.format() > kFormat) {
    return absl::FailedPreconditionError(
        absl::StrCat(log->path_.string(), " is in format ", log->table_.format(),
                     ", from a newer Loopwise; this one reads ", kFormat));
  }
  log->table_.set_format(kFormat);
  log->OpenFile().IgnoreError();  // the disk may be full; each entry tries again
  return log;
}

SafetyLog::~SafetyLog() {
  if (file_ >= 0) close(file_);
}

absl::Status SafetyLog::OpenFile() {
  if (file_ >= 0) return absl::OkStatus();
  if (std::error_code error; !std::filesystem::exists(path_, error)) {
    LOOPWISE_RETURN_IF_ERROR(ReplaceFile(path_, std::string(2 * kSlotBytes, 0)));
  }
  file_ = open(path_.c_str(), O_RDWR | O_CLOEXEC);
  return absl::ErrnoToStatus(file_ < 0 ? errno : 0, path_.string());
}

absl::Status SafetyLog::WriteTable() {
  LOOPWISE_RETURN_IF_ERROR(OpenFile());
  std::string slot = table_.SerializeAsString();
  const SlotHeader header{XXH3_64bits(slot.data(), slot.size()), slot.size()};
  slot.insert(0, reinterpret_cast<const char*>(&header), sizeof(header));
  const auto offset = static_cast<off_t>(table_.generation() % 2 * kSlotBytes);
  if (Overwrite(file_, slot, offset) && fdatasync(file_) == 0) return absl::OkStatus();
  return absl::InternalError("cannot write " + path_.string());
}

absl::Status SafetyLog::Add(stored::SafetyEntry entry) {
  if (!durable_) return absl::OkStatus();
  const size_t room = entry.has_update() ? kUpdateBytes : kSlotBytes - sizeof(SlotHeader);
  const std::lock_guard lock(mutex_);
  *table_.add_entries() = std::move(entry);
  table_.set_generation(table_.generation() + 1);
  const absl::Status status = table_.ByteSizeLong() <= room
                                  ? WriteTable()
                                  : absl::InternalError("too many changes await a checkpoint");
  if (status.ok()) return absl::OkStatus();
  // The next write goes to the same slot, so that the other stays whole.
  table_.set_generation(table_.generation() - 1);
  table_.mutable_entries()->RemoveLast();
  return absl::InternalError(status.message());
}

std::vector<stored::SafetyEntry> SafetyLog::After(uint64_t session, uint64_t revision) const {
  std::vector<stored::SafetyEntry> found;
  const std::lock_guard lock(mutex_);
  for (const stored::SafetyEntry& entry : table_.entries()) {
    if (entry.session() == session && entry.revision() > revision) found.push_back(entry);
  }
  return found;
}

void SafetyLog::NoteCheckpoint(uint64_t session, uint64_t revision) {
  const std::lock_guard lock(mutex_);
  if (!table_.entries().empty()) checkpointed_[session] = revision;
}

void SafetyLog::DropCheckpointed(absl::FunctionRef<absl::Status()> sync) {
  std::unique_lock lock(mutex_);
  const auto revisions = std::exchange(checkpointed_, {});
  lock.unlock();
  if (revisions.empty()) return;
  if (!sync().ok()) {
    lock.lock();
    checkpointed_.insert(revisions.begin(), revisions.end());  // keeps any that are newer
    return;
  }
  DropIf([&](const stored::SafetyEntry& entry) {
    const auto found = revisions.find(entry.session());
    return found != revisions.end() && entry.revision() <= found->second;
  });
}

// The file keeps them until its next write, which does no harm: their revisions are past.
void SafetyLog::DropIf(absl::FunctionRef<bool(const stored::SafetyEntry&)> is_spent) {
  const std::lock_guard lock(mutex_);
  auto& entries = *table_.mutable_entries();
  entries.erase(std::remove_if(entries.begin(), entries.end(), is_spent), entries.end());
}

}  // namespace loopwise
