// Where the server listens: HOST:PORT, or unix:PATH.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace loopwise {

struct Address {
  std::string socket_path;  // if set, the rest is unused
  std::string host;         // an IPv6 address keeps its brackets
  int port = 0;

  // `flag` is the name that an error gives.
  static absl::StatusOr<Address> Parse(const std::string& text, const char* flag);

  // Whether only this machine can reach it. A name other than localhost counts as beyond.
  bool IsLocal() const;
  // The same, with a wildcard host replaced by one that this machine can dial.
  Address Dialable() const;
  // An error if a server answers on the socket, which gRPC would silently take from it.
  absl::Status CheckSocketIsFree() const;
  std::string ToString() const;
};

}  // namespace loopwise
