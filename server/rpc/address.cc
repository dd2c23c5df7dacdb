#include "server/rpc/address.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/status.h"

namespace loopwise {

absl::StatusOr<Address> Address::Parse(const std::string& text, const char* flag) {
  Address address;
  if (absl::string_view path = text; absl::ConsumePrefix(&path, "unix:")) {
    absl::ConsumePrefix(&path, "//");
    if (path.empty() || path.size() >= sizeof(sockaddr_un::sun_path)) {
      return Invalid(flag, ": a socket's path takes 1 to ", sizeof(sockaddr_un::sun_path) - 1,
                     " bytes, not ", path.size());
    }
    address.socket_path = std::string(path);
    return address;
  }
  const size_t colon = text.rfind(':');
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port < 0 ||
      address.port > 65535) {
    return Invalid(flag, ": '", text, "' is neither HOST:PORT nor unix:PATH");
  }
  address.host = text.substr(0, colon);
  return address;
}

bool Address::IsLocal() const {
  in_addr ipv4{};
  return !socket_path.empty() || host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &ipv4) == 1 && ntohl(ipv4.s_addr) >> 24 == 127);
}

Address Address::Dialable() const {
  Address dialable = *this;
  if (host == "0.0.0.0" || host == "[::]") dialable.host = "127.0.0.1";
  return dialable;
}

absl::Status Address::CheckSocketIsFree() const {
  if (socket_path.empty()) return absl::OkStatus();
  sockaddr_un name{.sun_family = AF_UNIX};
  socket_path.copy(name.sun_path, sizeof(name.sun_path) - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
  if (probe < 0) return absl::ErrnoToStatus(errno, "--listen");
  const bool free = connect(probe, reinterpret_cast<sockaddr*>(&name), sizeof(name)) != 0 &&
                    (errno == ENOENT || errno == ECONNREFUSED);
  close(probe);
  if (free) return absl::OkStatus();
  return absl::AlreadyExistsError(absl::StrCat(
      "--listen: ", ToString(), " is in use by another server, or is not ours to use"));
}

std::string Address::ToString() const {
  return socket_path.empty() ? absl::StrCat(host, ":", port) : "unix:" + socket_path;
}

}  // namespace loopwise
