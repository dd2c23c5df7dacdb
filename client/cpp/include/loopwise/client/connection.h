// Where a server is, and how to be let in.
#pragma once

#include <chrono>
#include <string>

#include "absl/status/statusor.h"

namespace loopwise::client {

using Seconds = std::chrono::duration<double>;

// The fields down to `client_key` are the keys of a connection file. Certificates and keys are PEM.
struct Connection {
  std::string address;  // HOST:PORT or unix:PATH
  std::string token;
  bool tls = false;            // use TLS with the system's roots
  std::string ca_certificate;  // use TLS with these roots
  std::string server_name;     // the name in the server's certificate, if it is not the host's
  std::string client_certificate;
  std::string client_key;

  // Send the token without TLS even beyond loopback.
  bool allow_clear_text_token = false;
  // For each call, reconnections included, and for each further chunk of a long answer.
  Seconds timeout{5};

  bool UsesTls() const { return tls || !ca_certificate.empty(); }
  // The address is on loopback, or is a Unix socket.
  bool IsLocal() const;
  // Refuses settings that are incomplete or would expose the token. It connects to nothing.
  absl::Status Check() const;
};

// Takes HOST:PORT, unix:PATH, or the path of a connection file, which ends in ".json". An empty
// address stands for the environment's LOOPWISE_ADDRESS, and a missing token for LOOPWISE_TOKEN.
absl::StatusOr<Connection> FindConnection(std::string address = "");

}  // namespace loopwise::client
