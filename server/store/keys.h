// The keys of the session store: a kind, a session and a number, big-endian so that they sort.
#pragma once

#include <endian.h>
#include <rocksdb/db.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>

namespace loopwise {

class Key {
 public:
  static Key Header(uint64_t id) { return {'h', id, 0}; }
  static Key EndOfHeaders() { return {'h', UINT64_MAX, 1}; }
  static Key Part(uint64_t id, bool second_slot, uint64_t part) {
    return {second_slot ? 'b' : 'a', id, part};
  }
  static Key Steps(uint64_t id, uint64_t last_step) { return {'s', id, last_step}; }

  static uint64_t IdOf(const rocksdb::Slice& key) { return Read(key.data() + 1); }
  static uint64_t NumberOf(const rocksdb::Slice& key) { return Read(key.data() + 9); }

  operator rocksdb::Slice() const { return {bytes_.data(), bytes_.size()}; }  // NOLINT
  rocksdb::Slice session() const { return {bytes_.data(), 9}; }

 private:
  Key(char kind, uint64_t id, uint64_t number) : bytes_{kind} {
    const std::array<uint64_t, 2> words = {htobe64(id), htobe64(number)};
    std::memcpy(&bytes_[1], words.data(), sizeof(words));
  }

  static uint64_t Read(const char* bytes) {
    uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof(word));
    return be64toh(word);
  }

  std::array<char, 17> bytes_;
};

// Iterates over [first, end), without filling the cache.
class KeyRange {
 public:
  KeyRange(rocksdb::DB& db, const Key& first, const Key& end) : end_(end), bound_(end_) {
    rocksdb::ReadOptions options;
    options.fill_cache = false;
    options.iterate_upper_bound = &bound_;
    keys_.reset(db.NewIterator(options));
    keys_->Seek(first);
  }
  KeyRange(const KeyRange&) = delete;
  KeyRange& operator=(const KeyRange&) = delete;

  rocksdb::Iterator* operator->() const { return keys_.get(); }

 private:
  const Key end_;
  const rocksdb::Slice bound_;
  std::unique_ptr<rocksdb::Iterator> keys_;
};

}  // namespace loopwise
