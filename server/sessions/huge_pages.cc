#include "server/sessions/huge_pages.h"

#include <sys/mman.h>

#include <cstddef>
#include <new>

namespace loopwise {
namespace {

constexpr size_t kHugePageBytes = 2 << 20;

class HugePageResource final : public std::pmr::memory_resource {
  void* do_allocate(size_t bytes, size_t alignment) override {
    if (bytes < kHugePageBytes) return std::pmr::new_delete_resource()->allocate(bytes, alignment);
    void* const block =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc();
    madvise(block, bytes, MADV_HUGEPAGE);  // if this is refused, ordinary pages will do
    return block;
  }

  void do_deallocate(void* block, size_t bytes, size_t alignment) override {
    if (bytes < kHugePageBytes) {
      std::pmr::new_delete_resource()->deallocate(block, bytes, alignment);
    } else {
      munmap(block, bytes);
    }
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace

std::pmr::memory_resource* HugePages() {
  static HugePageResource resource;
  return &resource;
}

}  // namespace loopwise
