#include "loopwise/client/connection.h"

#include <arpa/inet.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace loopwise::client {
namespace {

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

absl::StatusOr<Connection> ReadConnectionFile(const std::string& path) {
  std::ifstream file(path);
  if (!file) return absl::ErrnoToStatus(errno, path);
  std::ostringstream text;
  text << file.rdbuf();
  google::protobuf::Struct object;
  // The parser's own message would quote the file, which holds secrets.
  if (!google::protobuf::util::JsonStringToMessage(text.str(), &object).ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": not a JSON object in UTF-8 without a byte-order mark"));
  }

  Connection connection;
  const std::map<std::string, std::string*> texts = {
      {"address", &connection.address},
      {"token", &connection.token},
      {"ca_certificate", &connection.ca_certificate},
      {"server_name", &connection.server_name},
      {"client_certificate", &connection.client_certificate},
      {"client_key", &connection.client_key}};
  for (const auto& [key, value] : object.fields()) {
    if (key == "tls" && value.has_bool_value()) {
      connection.tls = value.bool_value();
    } else if (texts.contains(key) && value.has_string_value()) {
      *texts.at(key) = value.string_value();
    } else {  // To pass over a misspelt key could turn TLS off.
      return absl::InvalidArgumentError(
          absl::StrCat(path, ": ", key, " is not a known key, or has the wrong type"));
    }
  }
  return connection;
}

}  // namespace

bool Connection::IsLocal() const {
  if (address.starts_with("unix:")) return true;
  const std::string host = address.substr(0, address.rfind(':'));
  in_addr ip{};
  if (inet_pton(AF_INET, host.c_str(), &ip) == 1) return ntohl(ip.s_addr) >> 24 == IN_LOOPBACKNET;
  return host == "localhost" || host == "[::1]";
}

absl::Status Connection::Check() const {
  if (address.empty()) {
    return absl::InvalidArgumentError("address: give one, or set LOOPWISE_ADDRESS");
  }
  if (address.find(':') == std::string::npos) {
    return absl::InvalidArgumentError(
        absl::StrCat("address: ", address, " is not HOST:PORT, unix:PATH or FILE.json"));
  }
  if (!std::ranges::all_of(token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        "token: must be printable ASCII, without spaces or line ends");
  }
  if (client_certificate.empty() != client_key.empty()) {
    return absl::InvalidArgumentError("client_certificate and client_key: give both or neither");
  }
  if (!client_key.empty() && !UsesTls()) {
    return absl::InvalidArgumentError("client_certificate: needs ca_certificate or tls");
  }
  // Given a file's name instead, gRPC would report only that it cannot connect.
  for (const auto& [name, text] : {std::pair("ca_certificate", &ca_certificate),
                                   std::pair("client_certificate", &client_certificate),
                                   std::pair("client_key", &client_key)}) {
    if (!text->empty() && text->find("-----BEGIN ") == std::string::npos) {
      return absl::InvalidArgumentError(absl::StrCat(name, ": must be the PEM text itself"));
    }
  }
  if (!token.empty() && !UsesTls() && !IsLocal() && !allow_clear_text_token) {
    return absl::InvalidArgumentError(
        absl::StrCat("token: it would travel to ", address,
                     " in clear text; set ca_certificate or tls, or else allow_clear_text_token"));
  }
  if (!(timeout.count() > 0)) return absl::InvalidArgumentError("timeout: must be positive");
  return absl::OkStatus();
}

absl::StatusOr<Connection> FindConnection(std::string address) {
  if (address.empty()) address = Environment("LOOPWISE_ADDRESS");
  absl::StatusOr<Connection> connection =
      address.ends_with(".json") ? ReadConnectionFile(address) : Connection{.address = address};
  if (connection.ok() && connection->token.empty())
    connection->token = Environment("LOOPWISE_TOKEN");
  return connection;
}

}  // namespace loopwise::client
