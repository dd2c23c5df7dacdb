#include "server/rpc/counted_call.h"

#include <openssl/crypto.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "server/rpc/health.h"

namespace loopwise {
namespace {

// Health needs no token, so it must not be able to use up the calls of those who have one. Watches
// last, so they must not be able to use up the checks either.
constexpr int64_t kMaxHealthCalls = 256;

bool HasToken(const Call& call, std::string_view token) {
  if (token.empty()) return true;
  constexpr absl::string_view kScheme = "Bearer ";
  const std::string_view value = call.Header("authorization").value_or("");
  return absl::StartsWithIgnoreCase({value.data(), value.size()}, kScheme) &&
         value.size() == kScheme.size() + token.size() &&
         CRYPTO_memcmp(value.data() + kScheme.size(), token.data(), token.size()) == 0;
}

}  // namespace

absl::Status CountedCall::Admit() {
  if (method() == kHealthCheck) {
    return Count(frontend.health_checks, kMaxHealthCalls, "health checks at once");
  }
  if (method() == kHealthWatch) {
    return Count(frontend.health_watches, kMaxHealthCalls, "health watches");
  }
  if (!HasToken(*this, frontend.token)) {
    ++frontend.counters.unauthenticated_calls;
    return absl::UnauthenticatedError(
        "token: it is missing or wrong; connect with the server's connection.json");
  }
  return Count(frontend.counters.calls, frontend.max_calls, "open streams (--max_streams)");
}

absl::Status CountedCall::Count(std::atomic<int64_t>& open, int64_t limit, const char* what) {
  if (open_.emplace(open).place() <= limit) return absl::OkStatus();
  open_.reset();
  ++frontend.counters.refused_calls;
  return absl::ResourceExhaustedError(
      absl::StrCat("the server is at its limit of ", limit, " ", what));
}

Task Close(std::unique_ptr<CountedCall> call, absl::Status status) {
  if (!call->finished()) co_await call->Finish(status).Start();
  co_await call->Ended();
}

}  // namespace loopwise
