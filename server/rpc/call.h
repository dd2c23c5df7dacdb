// One gRPC call, on the library's core API. Unlike the C++ API, that can send a reply and ask for
// the next request in one batch, which halves the completions of a stream of steps.
#pragma once

#include <google/protobuf/message.h>
#include <grpc/grpc.h>

#include <array>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "server/rpc/coroutine.h"

namespace loopwise {

// A call has at most one batch under way, so a client that stops reading stops being read.
class Call {
 public:
  // `done` completes once a call has come to `queue`, or with false if the server is stopping.
  Call(grpc_server* server, grpc_completion_queue* queue);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  std::string_view method() const;
  std::optional<std::string_view> Header(std::string_view key) const;

  // These add to the next batch.
  Call& Read();
  Call& Write(std::string_view bytes);
  Call& Finish(const absl::Status& status);
  // Starts that batch, and returns `done`.
  Event& Start();
  // Completes `event` on the queue's thread, after all that is in the queue now.
  Event& Post(Event& event);
  // Ends the call from any thread. A batch under way then completes, and may fail.
  void Cancel(const absl::Status& status);

  // After a batch with a Read: whether a request came, rather than the end of them.
  bool has_request() const { return incoming_ != nullptr; }
  size_t request_bytes() const { return grpc_byte_buffer_length(incoming_); }
  absl::Status TakeRequest(google::protobuf::Message& message);

  bool finished() const { return finished_; }
  // Completes when the call is over, however it ends. Await it once, before the call is destroyed.
  Event& Ended();

  Event done;

 private:
  grpc_op& Add(grpc_op_type type) { return batch_[batch_size_++] = {type}; }
  void AddHeadersOnce();

  grpc_call* call_ = nullptr;
  grpc_byte_buffer* incoming_ = nullptr;
  grpc_byte_buffer* const outgoing_ = grpc_raw_byte_buffer_create(nullptr, 0);
  size_t batch_size_ = 0;
  bool sent_headers_ = false, finished_ = false, watching_ = false;
  std::array<grpc_op, 3> batch_{};
  Event ended_;
  int cancelled_ = 0;
  grpc_call_details details_{};
  grpc_metadata_array headers_{};
  grpc_slice status_text_ = grpc_empty_slice();
};

}  // namespace loopwise
