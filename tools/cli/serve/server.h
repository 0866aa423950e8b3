// SPDX-License-Identifier: MIT
// What `rocket serve` knows of its peers and their models, apart from the socket.
#pragma once

#include <chrono>

#include "tools/cli/serve/detector.h"

namespace rocket::cli {

// One thread gives it the requests.
class Server {
 public:
  // Any thread may call it, at most once for each request.
  using Send = std::function<void(std::string reply)>;

  Server(Device& device, const Options& options) : device_(device), options_(options) {
    for (const int core : device.info().cores) jobs_[core] = 0;
  }

  const JobCounts& jobs() const { return jobs_; }

  // `peer` tells the connection from every other.
  void Handle(const std::string& peer, std::span<const SharedBytes> parts, const Send& send);

 private:
  using Clock = std::chrono::steady_clock;

  struct Loaded {
    std::unique_ptr<Detector> detector;
    Clock::time_point last_frame = Clock::time_point::min();
  };
  struct Peer {
    std::string model_name, model_digest;
    Clock::time_point seen;
    std::shared_ptr<std::atomic<bool>> waits = std::make_shared<std::atomic<bool>>();
  };

  void Answer(const std::string& id, const ModelQuery& query, const Send& send);
  void Answer(const std::string& id, const ModelUpload& upload, const Send& send);
  void Answer(const std::string& id, const Frame& frame, const Send& send);
  Loaded* ModelOf(const std::string& id);
  Peer& Remember(const std::string& id);
  void MakeRoomForModel();
  Detector::Done Pending(const Peer& peer, size_t bytes, const Send& send,
                         const std::string& on_success);
  void Log(const std::string& line);

  Device& device_;
  const Options& options_;
  JobCounts jobs_;
  std::atomic<size_t> pending_bytes_ = 0;
  std::mutex logging_;
  std::map<std::string, Clock::time_point> logged_;
  std::map<std::string, Peer> peers_;
  std::map<std::string, Loaded> models_;  // The key is a digest of the file.
};

}  // namespace rocket::cli
