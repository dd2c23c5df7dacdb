// Who may connect. Beyond loopback the server always speaks TLS and demands a token or a client
// certificate; what the user does not give, it makes and keeps in the data folder.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/rpc/address.h"

namespace loopwise {

struct SecurityOptions {
  bool secure = false;                                       // act as if beyond loopback
  std::string tls_cert, tls_key, tls_client_ca, token_file;  // paths
};

// An empty part is not in use.
struct Security {
  std::string token;
  std::string certificate, key, client_ca;  // PEM
  bool made_token = false;
  bool made_certificate = false;
};

absl::StatusOr<Security> LoadSecurity(const SecurityOptions& options, const Address& listen,
                                      const std::string& data_dir);

// Writes the file that lets a client in, and returns its path.
absl::StatusOr<std::string> WriteConnectionFile(const Security& security, const Address& address,
                                                const std::string& data_dir);

}  // namespace loopwise
