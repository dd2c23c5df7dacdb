#include "server/rpc/call.h"

#include <grpc/byte_buffer.h>
#include <grpc/byte_buffer_reader.h>

#include <span>
#include <string>
#include <utility>

#include "core/check.h"
#include "core/status.h"
#include "server/text.h"

namespace loopwise {
namespace {

// Clients drop a call whose status outgrows their metadata limit.
constexpr size_t kMaxStatusBytes = 2000;

std::string_view View(const grpc_slice& slice) {
  return {reinterpret_cast<const char*>(GRPC_SLICE_START_PTR(slice)), GRPC_SLICE_LENGTH(slice)};
}

// The bytes in one piece, which are copied only if they came in several.
grpc_slice Join(grpc_byte_buffer* buffer) {
  const grpc_slice_buffer& pieces = buffer->data.raw.slice_buffer;
  if (pieces.count == 1) return grpc_slice_ref(pieces.slices[0]);
  grpc_byte_buffer_reader reader;
  grpc_byte_buffer_reader_init(&reader, buffer);
  const grpc_slice whole = grpc_byte_buffer_reader_readall(&reader);
  grpc_byte_buffer_reader_destroy(&reader);
  return whole;
}

void ExpectStarted(grpc_call_error error) {
  Expect(error == GRPC_CALL_OK, "gRPC takes each operation that a call starts");
}

}  // namespace

Call::Call(grpc_server* server, grpc_completion_queue* queue) {
  grpc_call_details_init(&details_);
  ExpectStarted(
      grpc_server_request_call(server, &call_, &details_, &headers_, queue, queue, &done));
}

Call::~Call() {
  grpc_byte_buffer_destroy(incoming_);
  grpc_byte_buffer_destroy(outgoing_);
  grpc_slice_unref(status_text_);
  grpc_metadata_array_destroy(&headers_);
  grpc_call_details_destroy(&details_);
  if (call_ != nullptr) grpc_call_unref(call_);
}

std::string_view Call::method() const { return View(details_.method); }

std::optional<std::string_view> Call::Header(std::string_view key) const {
  for (const grpc_metadata& header : std::span(headers_.metadata, headers_.count)) {
    if (View(header.key) == key) return View(header.value);
  }
  return std::nullopt;
}

Call& Call::Read() {
  Add(GRPC_OP_RECV_MESSAGE).data.recv_message.recv_message = &incoming_;
  return *this;
}

void Call::AddHeadersOnce() {
  if (!std::exchange(sent_headers_, true)) Add(GRPC_OP_SEND_INITIAL_METADATA);
}

Call& Call::Write(std::string_view bytes) {
  AddHeadersOnce();
  grpc_slice_buffer& pieces = outgoing_->data.raw.slice_buffer;
  grpc_slice_buffer_reset_and_unref(&pieces);
  grpc_slice_buffer_add(&pieces, grpc_slice_from_copied_buffer(bytes.data(), bytes.size()));
  Add(GRPC_OP_SEND_MESSAGE).data.send_message.send_message = outgoing_;
  return *this;
}

Call& Call::Finish(const absl::Status& status) {
  Expect(!finished_, "a call has one status");
  AddHeadersOnce();
  finished_ = true;
  const absl::string_view text = Shortened(status.message(), kMaxStatusBytes);
  status_text_ = grpc_slice_from_copied_buffer(text.data(), text.size());
  Add(GRPC_OP_SEND_STATUS_FROM_SERVER).data.send_status_from_server = {
      .status = static_cast<grpc_status_code>(status.code()),
      .status_details = text.empty() ? nullptr : &status_text_};
  return *this;
}

Event& Call::Start() {
  ExpectStarted(
      grpc_call_start_batch(call_, batch_.data(), std::exchange(batch_size_, 0), &done, nullptr));
  return done;
}

Event& Call::Post(Event& event) {
  ExpectStarted(grpc_call_start_batch(call_, nullptr, 0, &event, nullptr));
  return event;
}

void Call::Cancel(const absl::Status& status) {
  grpc_call_cancel_with_status(call_, static_cast<grpc_status_code>(status.code()),
                               std::string(status.message()).c_str(), nullptr);
}

absl::Status Call::TakeRequest(google::protobuf::Message& message) {
  Expect(has_request(), "a request is taken once, after it has come");
  const grpc_slice whole = Join(incoming_);
  grpc_byte_buffer_destroy(std::exchange(incoming_, nullptr));
  const std::string_view bytes = View(whole);
  const bool parsed = message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  grpc_slice_unref(whole);
  if (parsed) return absl::OkStatus();
  return Invalid("the request is not a valid ", message.GetTypeName());
}

// It is asked for no sooner than needed: Debian's gRPC searches all pending tags at each
// completion.
Event& Call::Ended() {
  if (std::exchange(watching_, true)) return ended_;
  grpc_op watch{GRPC_OP_RECV_CLOSE_ON_SERVER};
  watch.data.recv_close_on_server.cancelled = &cancelled_;
  ExpectStarted(grpc_call_start_batch(call_, &watch, 1, &ended_, nullptr));
  return ended_;
}

}  // namespace loopwise
