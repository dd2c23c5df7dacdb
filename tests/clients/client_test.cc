// What the C++ client decides without a server. The shared scenarios cover the rest.
#include "loopwise/client.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>

#include "client/cpp/src/polling.h"

namespace loopwise::client {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

std::string Complaint(const Connection& connection) {
  return std::string(connection.Check().message());
}

std::string TemporaryPath(const std::string& name) {
  return testing::TempDir() + std::to_string(getpid()) + name;
}

absl::StatusOr<Connection> FromFile(const std::string& text) {
  const std::string path = TemporaryPath("connection.json");
  std::ofstream(path) << text;
  auto connection = FindConnection(path);
  std::remove(path.c_str());
  return connection;
}

TEST(Connection, KeepsATokenInClearTextOnThisMachine) {
  for (const char* address : {"127.0.0.1:1", "127.8.0.1:1", "localhost:1", "[::1]:1", "unix:/s"}) {
    EXPECT_EQ(Complaint({.address = address, .token = "t"}), "") << address;
  }
  for (const char* address : {"plant.invalid:1", "192.0.2.1:1", "127.0.0.1.plant.invalid:1",
                              "localhost.invalid:1", "[2001:db8::1]:1"}) {
    EXPECT_THAT(Complaint({.address = address, .token = "t"}), HasSubstr("clear text"));
    EXPECT_EQ(Complaint({.address = address}), "");
    EXPECT_EQ(Complaint({.address = address, .token = "t", .tls = true}), "");
    EXPECT_EQ(Complaint({.address = address, .token = "t", .allow_clear_text_token = true}), "");
  }
}

TEST(Connection, NamesTheSettingAtFault) {
  EXPECT_THAT(Complaint({}), HasSubstr("LOOPWISE_ADDRESS"));
  EXPECT_THAT(Complaint({.address = "unix:/s", .token = "t\n"}), HasSubstr("token"));
  EXPECT_THAT(Complaint({.address = "unix:/s", .client_key = "k"}), HasSubstr("both"));
  EXPECT_THAT(Complaint({.address = "unix:/s", .client_certificate = "c", .client_key = "k"}),
              HasSubstr("ca_certificate"));
  EXPECT_THAT(Complaint({.address = "unix:/s", .ca_certificate = "ca.pem"}), HasSubstr("PEM"));
  EXPECT_THAT(Complaint({.address = "unix:/s", .timeout = 0s}), HasSubstr("timeout"));
}

TEST(Connection, ReadsAFile) {
  const auto connection = FromFile(R"({"address": "unix:/s", "token": "t", "tls": true})");
  ASSERT_TRUE(connection.ok()) << connection.status();
  EXPECT_EQ(connection->address, "unix:/s");
  EXPECT_EQ(connection->token, "t");
  EXPECT_TRUE(connection->UsesTls());
}

TEST(Connection, RefusesADamagedFileWithoutQuotingIt) {
  const std::string message(FromFile(R"({"token": "secret)").status().message());
  EXPECT_THAT(message, HasSubstr("connection.json: not a JSON object"));
  EXPECT_THAT(message, testing::Not(HasSubstr("secret")));
  EXPECT_THAT(FromFile(R"({"ca_cert": ""})").status().ToString(), HasSubstr("ca_cert is not"));
  EXPECT_TRUE(absl::IsNotFound(FindConnection(TemporaryPath("missing.json")).status()));
}

TEST(Client, FailsAtOnceAfterAFork) {
  const auto client =
      Client::Connect({.address = "unix:" + TemporaryPath("nobody.sock"), .timeout = 20ms});
  ASSERT_FALSE(client->ListSessions().ok());
  const pid_t child = fork();
  if (child == 0) _exit(client->ListSessions().status().raw_code());
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), static_cast<int>(absl::StatusCode::kFailedPrecondition));
}

// How many of 10,000 exchanges are polled for, given how long each kind takes.
int Polls(std::chrono::microseconds when_polling, std::chrono::microseconds when_sleeping) {
  PollingPolicy policy;
  int polls = 0;
  for (int i = 0; i < 10'000; ++i) {
    const bool poll = policy.ShouldPoll();
    policy.Record(poll, poll ? when_polling : when_sleeping);
    polls += poll;
  }
  return polls;
}

TEST(PollingPolicy, PollsOnlyWhileThatPays) {
  EXPECT_EQ(Polls(20us, 50us), 9'999);
  EXPECT_EQ(Polls(1ms, 1ms), 0);
  EXPECT_LT(Polls(200us, 50us), 25);  // the server needs the core that polls
}

TEST(PollingPolicy, PollsForTwiceTheUsualRoundTrip) {
  PollingPolicy policy;
  for (int i = 0; i < 200; ++i) policy.Record(policy.ShouldPoll(), 30us);
  EXPECT_EQ(policy.Budget() / 1us, 60);
  // It follows a link that has become slower.
  for (int i = 0; i < 200; ++i) policy.Record(policy.ShouldPoll(), 90us);
  EXPECT_EQ(policy.Budget() / 1us, 120);
  EXPECT_TRUE(policy.ShouldPoll());
}

}  // namespace
}  // namespace loopwise::client
