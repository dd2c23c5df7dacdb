#include "tests/core/allocations.h"

namespace {

thread_local size_t allocations = 0;

}  // namespace

size_t loopwise::AllocationsSoFar() { return allocations; }

// NOLINTBEGIN(bugprone-reserved-identifier): these names are the allocators' own.
extern "C" {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

// A sanitizer brings its own allocator, which calls this hook.
void __sanitizer_malloc_hook(const volatile void* /*pointer*/, size_t /*size*/) { ++allocations; }

#else

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* pointer, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}
void* calloc(size_t count, size_t size) noexcept {
  ++allocations;
  return __libc_calloc(count, size);
}
void* realloc(void* pointer, size_t size) noexcept {
  ++allocations;
  return __libc_realloc(pointer, size);
}
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  ++allocations;
  return __libc_memalign(alignment, size);
}

#endif
}
// NOLINTEND(bugprone-reserved-identifier)
