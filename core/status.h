// Building and passing on errors. A message starts with the field at fault, as users name it.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace loopwise {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// The same error, with `prefix` before its message.
inline absl::Status Within(absl::string_view prefix, const absl::Status& status) {
  return status.ok() ? status : absl::Status(status.code(), absl::StrCat(prefix, status.message()));
}

}  // namespace loopwise

#define LOOPWISE_RETURN_IF_ERROR(expression)                                \
  do {                                                                      \
    if (absl::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

#define LOOPWISE_JOIN_INNER(a, b) a##b
#define LOOPWISE_JOIN(a, b) LOOPWISE_JOIN_INNER(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define LOOPWISE_ASSIGN_OR_RETURN(target, expression)                                           \
  auto LOOPWISE_JOIN(result_, __LINE__) = (expression);                                         \
  if (!LOOPWISE_JOIN(result_, __LINE__).ok()) return LOOPWISE_JOIN(result_, __LINE__).status(); \
  target = *std::move(LOOPWISE_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
