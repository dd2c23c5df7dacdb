#include "server/rpc/cork.h"

#include <gtest/gtest.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string>
#include <thread>

namespace loopwise {
namespace {

// Both ends of a TCP connection on loopback, set up as gRPC would.
class Connection {
 public:
  Connection() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* const name = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    const int on = 1;
    EXPECT_TRUE(bind(listener, name, size) == 0 && listen(listener, 1) == 0 &&
                getsockname(listener, name, &size) == 0 && connect(near_, name, size) == 0 &&
                setsockopt(near_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0);
    far_ = accept(listener, nullptr, nullptr);
    close(listener);
  }
  ~Connection() {
    close(near_);
    close(far_);
  }

  void Send(std::string text) const {
    iovec part{text.data(), text.size()};
    const msghdr message{.msg_iov = &part, .msg_iovlen = 1};
    EXPECT_EQ(sendmsg(near_, &message, 0), text.size());
  }

  int Unsent() const {
    int bytes = -1;
    ioctl(near_, SIOCOUTQNSD, &bytes);
    return bytes;
  }

  std::string Receive(size_t size) const {
    std::string text(size, '\0');
    recv(far_, text.data(), size, MSG_WAITALL);
    return text;
  }

 private:
  int near_ = socket(AF_INET, SOCK_STREAM, 0);
  int far_ = -1;
};

TEST(Cork, HoldsOnlyLaterWritesToASocketAndSendsThemWhenItEnds) {
  const Connection shared, lone;
  {
    const Cork cork;
    shared.Send("a");
    lone.Send("z");
    EXPECT_EQ(shared.Unsent() + lone.Unsent(), 0);
    shared.Send("b");
    shared.Send("c");
    EXPECT_EQ(shared.Unsent(), 2);
  }
  EXPECT_EQ(shared.Unsent(), 0);
  shared.Send("d");
  EXPECT_EQ(shared.Unsent(), 0);
  EXPECT_EQ(shared.Receive(4), "abcd");
  EXPECT_EQ(lone.Receive(1), "z");
}

TEST(Cork, LeavesOtherThreadsAlone) {
  const Connection connection;
  const Cork cork;
  connection.Send("a");
  std::thread([&] { connection.Send("b"); }).join();
  EXPECT_EQ(connection.Unsent(), 0);
}

}  // namespace
}  // namespace loopwise
