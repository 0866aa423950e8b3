// SPDX-License-Identifier: MIT
#include "tools/cli/serve/server.h"

#include <algorithm>

#include "userspace/base/digest.h"
#include "userspace/base/text.h"

namespace rocket::cli {
namespace {

constexpr size_t kMostModels = 8;
constexpr size_t kMostPeers = 1024;
constexpr size_t kMostPendingBytes = 2 * kMaxModelBytes;
// A model that has had a frame within this time is never dropped for another.
constexpr std::chrono::minutes kInUse(1);
// Within this time, the log has no line twice, and no more than so many lines.
constexpr std::chrono::minutes kLogPeriod(1);
constexpr size_t kMostLogLines = 64;

}  // namespace

void Server::Handle(const std::string& peer, std::span<const SharedBytes> parts, const Send& send) {
  std::optional<Request> request;
  try {
    request = ParseRequest(parts);
    const auto known = peers_.find(peer);
    Require(known == peers_.end() || !*known->second.waits,
            "the request before has not been answered");
    std::visit([&](const auto& one) { Answer(peer, one, send); }, *request);
  } catch (const std::exception& error) {
    Log(fmt::format("a request was refused: {}", error.what()));
    const bool uploads = request && std::holds_alternative<ModelUpload>(*request);
    send(uploads ? EncodeLoading(error.what()) : EncodeError(error.what()));
  }
}

// A name does not say what is in the file, so each new connection must send its own. If those bytes
// are loaded already, that costs only the transfer.
void Server::Answer(const std::string& id, const ModelQuery& query, const Send& send) {
  const Loaded* const model = ModelOf(id);
  send(EncodeAvailability(model != nullptr && peers_.at(id).model_name == query.name));
}

void Server::Answer(const std::string& id, const ModelUpload& upload, const Send& send) {
  Peer& peer = Remember(id);
  // If this fails, its frames must not go to the model that it had before.
  peer.model_name = upload.name;
  peer.model_digest = Digest().Add(ByteView(upload.file)).Text();
  std::erase_if(models_, [](const auto& entry) {
    return entry.second.detector->failed() && entry.second.detector->idle();
  });
  const bool is_new = !models_.contains(peer.model_digest);
  const size_t bytes = is_new ? upload.file.size() : 0;
  Require(pending_bytes_ + bytes <= kMostPendingBytes, "the server is overloaded");
  if (is_new) {
    MakeRoomForModel();
    models_.emplace(peer.model_digest,
                    Loaded{std::make_unique<Detector>(device_, options_, jobs_, upload.file)});
  }
  models_.at(peer.model_digest)
      .detector->Confirm(Pending(peer, bytes, send, is_new ? "loaded" : ""));
}

void Server::Answer(const std::string& id, const Frame& frame, const Send& send) {
  Loaded* const model = ModelOf(id);
  // This happens after the server has restarted. Frigate sends its model again only if a frame
  // times out. After any reply it would go on, and find nothing for ever.
  if (model == nullptr) return Log("a frame came before its model, and is left to time out");
  Require(pending_bytes_ + frame.image.bytes() <= kMostPendingBytes, "the server is overloaded");
  model->last_frame = Clock::now();
  model->detector->Detect(frame, Pending(Remember(id), frame.image.bytes(), send, ""));
}

Server::Loaded* Server::ModelOf(const std::string& id) {
  const auto peer = peers_.find(id);
  const auto model = peer == peers_.end() ? models_.end() : models_.find(peer->second.model_digest);
  return model == models_.end() || model->second.detector->failed() ? nullptr : &model->second;
}

// Nothing says when a peer has gone, so the one that has been silent longest makes room.
Server::Peer& Server::Remember(const std::string& id) {
  if (peers_.size() >= kMostPeers && !peers_.contains(id))
    peers_.erase(
        std::ranges::min_element(peers_, {}, [](const auto& entry) { return entry.second.seen; }));
  Peer& peer = peers_[id];
  peer.seen = Clock::now();
  return peer;
}

void Server::MakeRoomForModel() {
  if (models_.size() < kMostModels) return;
  const auto last_used = [](const auto& entry) {
    return entry.second.detector->idle() ? entry.second.last_frame : Clock::time_point::max();
  };
  const auto spare = std::ranges::min_element(models_, {}, last_used);
  Require(last_used(*spare) < Clock::now() - kInUse, "{} models are in use, which is the limit",
          kMostModels);
  models_.erase(spare);
}

// Counts a request until its answer is ready, and then sends that.
Detector::Done Server::Pending(const Peer& peer, size_t bytes, const Send& send,
                               const std::string& on_success) {
  pending_bytes_ += bytes;
  *peer.waits = true;
  return [this, bytes, send, on_success, waits = peer.waits, name = peer.model_name](
             std::string reply, const std::string& error) {
    if (!error.empty() || !on_success.empty())
      Log(fmt::format("{}: {}", name, error.empty() ? on_success : error));
    pending_bytes_ -= bytes;
    *waits = false;
    send(std::move(reply));
  };
}

void Server::Log(const std::string& line) {
  const std::lock_guard lock(logging_);
  const Clock::time_point now = Clock::now();
  std::erase_if(logged_, [&](const auto& entry) { return now - entry.second > kLogPeriod; });
  if (logged_.size() < kMostLogLines && logged_.emplace(line, now).second) Tell(line);
}

}  // namespace rocket::cli
