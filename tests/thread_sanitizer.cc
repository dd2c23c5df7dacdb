// Linked into the server under ThreadSanitizer. gRPC is not instrumented, so this states the order
// that it guarantees: starting an operation happens before its tag comes out of the queue.
#include <dlfcn.h>
#include <grpc/grpc.h>
#include <sanitizer/tsan_interface.h>

// Two orders cannot be stated. An alarm is set before its callback runs. And RocksDB's writers take
// turns at its log, whose strings it handles with this program's instrumented copy of the library.
// Nor does gRPC join its threads before the program exits.
extern "C" const char* __tsan_default_suppressions() {
  return "race:grpc::internal::AlarmImpl\n"
         "race:loopwise::Database::Change\n"
         "thread:grpc_core::Thread\n";
}

grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  static auto* const kReal =
      reinterpret_cast<decltype(&grpc_call_start_batch)>(dlsym(RTLD_NEXT, __func__));
  if (tag != nullptr) __tsan_release(tag);
  return kReal(call, ops, nops, tag, reserved);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline,
                                      void* reserved) {
  static auto* const kReal =
      reinterpret_cast<decltype(&grpc_completion_queue_next)>(dlsym(RTLD_NEXT, __func__));
  const grpc_event event = kReal(cq, deadline, reserved);
  if (event.type == GRPC_OP_COMPLETE) __tsan_acquire(event.tag);
  return event;
}
