// SPDX-License-Identifier: MIT
// `rocket serve`: the ZeroMQ socket, and the loop that passes its messages to the Server.
#include "tools/cli/commands.h"
#include "userspace/base/error.h"

#ifdef ROCKET_WITHOUT_ZMQ

int rocket::cli::Serve(const Options& /*options*/) {
  Fail(ErrorKind::kUnsupported,
       "this build has no libzmq; the package rocket-npu-tools has one that does");
}

#else

#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <zmq.h>

#include <csignal>
#include <filesystem>

#include "tools/cli/report.h"
#include "tools/cli/serve/server.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"
#include "userspace/device/open.h"

namespace rocket::cli {
namespace {

// Returns the file of an ipc:// address, or nothing if the address has none.
std::string SocketFileOf(const std::string& address) {
  return address.starts_with("ipc://") && !address.starts_with("ipc://@") ? address.substr(6) : "";
}

// libzmq removes whatever lies at the path, be it a user's file or another server's socket.
void RequireFreePath(const std::string& path) {
  namespace fs = std::filesystem;
  sockaddr_un address{AF_UNIX};
  Require(path.size() < sizeof(address.sun_path), "{} is too long for a socket", Printable(path));
  path.copy(address.sun_path, path.size());
  std::error_code error;
  if (fs::path(path).has_parent_path()) fs::create_directories(fs::path(path).parent_path(), error);
  Require(!error, "the folder of {} cannot be made: {}", Printable(path), error.message());
  const fs::file_status status = fs::symlink_status(path, error);
  if (!fs::exists(status)) return;
  Require(fs::is_socket(status), "{} exists, and is no socket", Printable(path));
  const FileDescriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  Require(connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 &&
              errno == ECONNREFUSED,
          "another program listens on {}", Printable(path));
}

// The parts that come before a request's own, and that take its reply back to the peer.
using Envelope = std::vector<std::string>;

class Router {
 public:
  explicit Router(const std::string& address) {
    // A peer waits for each reply, so it needs no queue. One that sends more is simply not read.
    constexpr int kQueued = 2, kLinger = 0;
    constexpr int64_t kMostBytes = kMaxModelBytes;
    zmq_setsockopt(socket_, ZMQ_RCVHWM, &kQueued, sizeof(kQueued));
    zmq_setsockopt(socket_, ZMQ_LINGER, &kLinger, sizeof(kLinger));
    zmq_setsockopt(socket_, ZMQ_MAXMSGSIZE, &kMostBytes, sizeof(kMostBytes));
    // Only the owner and the group may reach the socket.
    const mode_t mask = umask(S_IRWXO);
    if (const std::string path = SocketFileOf(address); !path.empty()) RequireFreePath(path);
    if (zmq_bind(socket_, address.c_str()) != 0)
      Fail(ErrorKind::kInput, "cannot listen on {}: {}", Printable(address), zmq_strerror(errno));
    umask(mask);
  }

  // Returns the address with any wildcard filled in.
  std::string address() const {
    char text[1024] = "";
    size_t size = sizeof(text);
    zmq_getsockopt(socket_, ZMQ_LAST_ENDPOINT, text, &size);
    return text;
  }

  // Serves until `stop` is readable.
  void Run(Server& server, int stop) {
    for (;;) {
      zmq_pollitem_t items[] = {{socket_, 0, ZMQ_POLLIN},
                                {nullptr, wake_.get(), ZMQ_POLLIN},
                                {nullptr, stop, ZMQ_POLLIN}};
      if (zmq_poll(items, std::size(items), -1) < 0 && errno != EINTR)
        Fail(ErrorKind::kInternal, "cannot wait for requests: {}", zmq_strerror(errno));
      if (items[2].revents != 0) return;
      if (items[1].revents != 0) SendReplies();
      if (items[0].revents != 0) Receive(server);
    }
  }

 private:
  void Receive(Server& server) {
    // A request has at most four parts with its envelope. One more shows that it has too many.
    constexpr size_t kMostParts = 5;
    std::vector<SharedBytes> parts;
    for (bool more = true; more;) {
      const std::shared_ptr<zmq_msg_t> part(new zmq_msg_t, [](zmq_msg_t* message) {
        zmq_msg_close(message);
        delete message;
      });
      zmq_msg_init(part.get());
      if (zmq_msg_recv(part.get(), socket_, ZMQ_DONTWAIT) < 0) return;
      more = zmq_msg_more(part.get()) != 0;
      const ByteView bytes(static_cast<const uint8_t*>(zmq_msg_data(part.get())),
                           zmq_msg_size(part.get()));
      if (parts.size() < kMostParts) parts.emplace_back(part, bytes);
    }
    // A REQ socket puts an empty part after the peer's identity, and a DEALER need not.
    Envelope envelope{std::string(AsText(parts[0]))};
    if (parts.size() > 1 && parts[1].empty()) envelope.emplace_back();
    server.Handle(envelope[0], std::span(parts).subspan(envelope.size()),
                  [this, envelope](std::string reply) {
                    const std::lock_guard lock(mutex_);
                    replies_.emplace_back(envelope).push_back(std::move(reply));
                    eventfd_write(wake_.get(), 1);
                  });
  }

  // The socket drops a reply to a peer that has gone or does not read, so this never waits.
  void SendReplies() {
    eventfd_t count = 0;
    eventfd_read(wake_.get(), &count);
    const std::lock_guard lock(mutex_);
    for (const Envelope& message : replies_) {
      for (const std::string& part : message)
        zmq_send(socket_, part.data(), part.size(), &part == &message.back() ? 0 : ZMQ_SNDMORE);
    }
    replies_.clear();
  }

  void* socket_ = zmq_socket(zmq_ctx_new(), ZMQ_ROUTER);
  FileDescriptor wake_{eventfd(0, EFD_CLOEXEC)};
  std::mutex mutex_;
  std::vector<Envelope> replies_;
};

}  // namespace

int Serve(const Options& options) {
  // Threads inherit the mask, so it is set before the first.
  sigset_t stops;
  sigemptyset(&stops);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&stops, signal);
  sigprocmask(SIG_BLOCK, &stops, nullptr);
  const FileDescriptor stop(signalfd(-1, &stops, SFD_CLOEXEC));
  std::signal(SIGPIPE, SIG_IGN);

  // The sim cannot keep up with a camera, so a service must not fall back to it.
  const std::unique_ptr<Device> device = OpenDevice(options.device);
  if (options.core) device->RequireCore(*options.core);
  Router router(options.listen);
  Server server(*device, options);
  const std::string address = router.address();
  if (options.json) {
    fmt::print("{}\n", Json{{"listen", address}, {"device", device->info().name}}.dump());
  } else {
    fmt::print("listening on {}, with {}\n", Printable(address), Printable(device->info().name));
  }
  std::fflush(stdout);
  if (!address.starts_with("ipc://"))
    fmt::print(stderr, "rocket: warning: whoever can reach that address can use the NPU\n");
  router.Run(server, stop.get());
  if (const std::string path = SocketFileOf(address); !path.empty()) unlink(path.c_str());
  for (const auto& [core, jobs] : server.jobs())
    std::fprintf(stderr, "%s\n",
                 fmt::format("rocket: core {} ran {} job(s)", core, jobs.load()).c_str());
  // Nothing needs saving, and a peer's model might take very long to finish its frame.
  std::_Exit(kExitDone);
}

}  // namespace rocket::cli

#endif
