#include "server/rpc/security.h"

#include <google/protobuf/util/json_util.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "core/status.h"
#include "server/rpc/connection.pb.h"
#include "server/store/files.h"

namespace loopwise {
namespace {

constexpr char kServerName[] = "loopwise";
constexpr size_t kShortestToken = 16;
constexpr int kCertificateDays = 36500;  // clients pin it, so expiry would only stop loops

template <auto Free, typename T>
auto Own(T* object) {
  return std::unique_ptr<T, decltype(Free)>(object, Free);
}

absl::StatusOr<std::string> ReadFile(const std::string& path, const char* flag) {
  absl::StatusOr<std::string> text = loopwise::ReadFile(path);
  if (!text.ok()) return Invalid(flag, ": ", text.status().message());
  if (text->empty()) return Invalid(flag, ": ", path, " is empty");
  return text;
}

// The process's umask keeps the file private. One that is right already is left alone, so that a
// server can start on a full disk.
absl::Status WriteFile(const std::string& path, const std::string& text) {
  if (loopwise::ReadFile(path).value_or("") == text) return absl::OkStatus();
  return Within("--data_dir: ", ReplaceFile(path, text));
}

absl::StatusOr<std::string> KeepOrMake(const std::string& path,
                                       absl::StatusOr<std::string> (*make)()) {
  if (std::error_code error; std::filesystem::exists(path, error)) {
    return ReadFile(path, "--data_dir");
  }
  LOOPWISE_ASSIGN_OR_RETURN(std::string text, make());
  LOOPWISE_RETURN_IF_ERROR(WriteFile(path, text));
  return text;
}

absl::StatusOr<std::string> MakeToken() {
  std::string bytes(32, 0);
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size()) != 1) {
    return absl::InternalError("the system gave no random bytes for a token");
  }
  return absl::BytesToHexString(bytes);
}

// A private key, followed by its self-signed certificate.
absl::StatusOr<std::string> MakeIdentity() {
  const auto key = Own<EVP_PKEY_free>(EVP_EC_gen("P-256"));
  const auto owned = Own<X509_free>(X509_new());
  const auto pem = Own<BIO_free>(BIO_new(BIO_s_mem()));
  const auto names = Own<X509_EXTENSION_free>(X509V3_EXT_conf_nid(
      nullptr, nullptr, NID_subject_alt_name,
      absl::StrCat("DNS:", kServerName, ",DNS:localhost,IP:127.0.0.1").c_str()));
  X509* certificate = owned.get();
  const bool made =
      key && owned && pem && names && X509_set_version(certificate, X509_VERSION_3) &&
      ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) &&
      // A machine's controller may have no clock, and believe that it is 1970.
      ASN1_TIME_set(X509_getm_notBefore(certificate), 0) &&
      X509_time_adj_ex(X509_getm_notAfter(certificate), kCertificateDays, 0, nullptr) &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(kServerName), -1, -1, 0) &&
      X509_set_issuer_name(certificate, X509_get_subject_name(certificate)) &&
      X509_add_ext(certificate, names.get(), -1) && X509_set_pubkey(certificate, key.get()) &&
      X509_sign(certificate, key.get(), EVP_sha256()) &&
      PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) &&
      PEM_write_bio_X509(pem.get(), certificate);
  if (!made) return absl::InternalError("OpenSSL could not make a certificate");
  char* text = nullptr;
  const auto size = BIO_get_mem_data(pem.get(), &text);
  return std::string(text, size);
}

auto Reader(const std::string& pem) {
  return Own<BIO_free>(BIO_new_mem_buf(pem.data(), pem.size()));
}

auto ParseCertificate(const std::string& pem) {
  return Own<X509_free>(PEM_read_bio_X509(Reader(pem).get(), nullptr, nullptr, nullptr));
}

// gRPC would only say that it could not listen.
absl::Status CheckPem(const Security& security) {
  const auto certificate = ParseCertificate(security.certificate);
  if (!certificate) return Invalid("--tls_cert: it is not a PEM certificate");
  char no_password = 0;
  const auto key = Own<EVP_PKEY_free>(
      PEM_read_bio_PrivateKey(Reader(security.key).get(), nullptr, nullptr, &no_password));
  if (!key) return Invalid("--tls_key: it is not a PEM private key without a password");
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    return Invalid("--tls_key: it is not the key of the certificate in --tls_cert");
  }
  if (!security.client_ca.empty() && !ParseCertificate(security.client_ca)) {
    return Invalid("--tls_client_ca: it is not a PEM certificate");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> CleanToken(const std::string& text) {
  const absl::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF"));
  if (token.size() < kShortestToken || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return Invalid("--token_file: a token is one line of at least ", kShortestToken,
                   " ASCII characters, without spaces");
  }
  return std::string(token);
}

}  // namespace

absl::StatusOr<Security> LoadSecurity(const SecurityOptions& options, const Address& listen,
                                      const std::string& data_dir) {
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    return Invalid("--tls_cert and --tls_key: give both or neither");
  }
  const bool closed = options.secure || !listen.IsLocal();
  Security security;
  if (!options.tls_client_ca.empty()) {
    LOOPWISE_ASSIGN_OR_RETURN(security.client_ca,
                              ReadFile(options.tls_client_ca, "--tls_client_ca"));
  }
  security.made_token = closed && options.token_file.empty() && security.client_ca.empty();
  if (security.made_token || !options.token_file.empty()) {
    LOOPWISE_ASSIGN_OR_RETURN(const std::string text,
                              security.made_token ? KeepOrMake(data_dir + "/token", MakeToken)
                                                  : ReadFile(options.token_file, "--token_file"));
    LOOPWISE_ASSIGN_OR_RETURN(security.token, CleanToken(text));
  }
  if (!options.tls_cert.empty()) {
    LOOPWISE_ASSIGN_OR_RETURN(security.certificate, ReadFile(options.tls_cert, "--tls_cert"));
    LOOPWISE_ASSIGN_OR_RETURN(security.key, ReadFile(options.tls_key, "--tls_key"));
  } else if (closed || !security.client_ca.empty()) {
    security.made_certificate = true;
    const std::string path = data_dir + "/server.pem";
    LOOPWISE_ASSIGN_OR_RETURN(const std::string pem, KeepOrMake(path, MakeIdentity));
    const size_t split = pem.find("-----BEGIN CERTIFICATE-----");
    // Only what follows the key may reach the connection file.
    if (split == std::string::npos || pem.find("PRIVATE KEY", split) != std::string::npos) {
      return Invalid("--data_dir: ", path, " is damaged; delete it to have a new one made");
    }
    security.key = pem.substr(0, split);
    security.certificate = pem.substr(split);
  }
  if (!security.certificate.empty()) LOOPWISE_RETURN_IF_ERROR(CheckPem(security));
  return security;
}

absl::StatusOr<std::string> WriteConnectionFile(const Security& security, const Address& address,
                                                const std::string& data_dir) {
  stored::ConnectionFile file;
  file.set_address(address.ToString());
  file.set_token(security.token);
  file.set_tls(!security.certificate.empty());
  if (security.made_certificate) {
    file.set_ca_certificate(security.certificate);
    file.set_server_name(kServerName);
  }
  google::protobuf::util::JsonPrintOptions style;
  style.add_whitespace = true;
  style.preserve_proto_field_names = true;
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(file, &json, style).ok()) {
    return Invalid("--advertise: it is not valid text");
  }
  std::string path = data_dir + "/connection.json";
  LOOPWISE_RETURN_IF_ERROR(WriteFile(path, json));
  return path;
}

}  // namespace loopwise
