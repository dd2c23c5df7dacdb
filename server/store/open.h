// Opens a RocksDB. Its older releases hand the database over in a raw pointer, and its newer ones
// only in a unique_ptr.
#pragma once

#include <rocksdb/db.h>

#include <memory>
#include <string>

namespace loopwise {

enum class Access : bool { kReadOnly, kReadWrite };

// It is a template so that only the form that this RocksDB has is compiled.
template <typename DB>
rocksdb::Status OpenRocksDb(const rocksdb::Options& options, const std::string& folder,
                            Access access, std::unique_ptr<DB>& db) {
  const auto open = [&](auto* result) {
    return access == Access::kReadWrite ? DB::Open(options, folder, result)
                                        : DB::OpenForReadOnly(options, folder, result);
  };
  if constexpr (requires { DB::Open(options, folder, &db); }) {
    return open(&db);
  } else {
    DB* opened = nullptr;
    const rocksdb::Status status = open(&opened);
    db.reset(opened);
    return status;
  }
}

}  // namespace loopwise
