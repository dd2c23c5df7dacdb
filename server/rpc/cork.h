// Lets the replies of many streams on one connection share TCP segments.
//
// gRPC sends each reply by itself, and the kernel's work on that segment is a quarter of a step. No
// option of gRPC joins the writes of different streams or hands out a socket. So this program
// defines sendmsg, which gRPC then calls, and adds MSG_MORE there. The kernel keeps the bytes, and
// sends them when told to, or else after 200 ms.
#pragma once

#include <grpc/grpc.h>

#include "absl/container/inlined_vector.h"

namespace loopwise {

inline constexpr size_t kLongestBurst = 128;

using Burst = absl::InlinedVector<grpc_event, kLongestBurst>;

// `first`, and the completions that are ready behind it.
Burst GatherBurst(grpc_completion_queue* queue, const grpc_event& first);

// While it exists, this thread's first write to a socket leaves at once, and later ones wait for
// its end. So a connection with one stream is never delayed.
class Cork {
 public:
  Cork();
  Cork(const Cork&) = delete;
  Cork& operator=(const Cork&) = delete;
  ~Cork();

  // Notes a write to `socket`, and tells whether it is to wait.
  bool Holds(int socket);

 private:
  struct Written {
    int socket;
    bool held;
  };

  absl::InlinedVector<Written, kLongestBurst> written_;
};

}  // namespace loopwise
