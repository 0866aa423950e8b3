// SPDX-License-Identifier: MIT
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "userspace/runtime/model_copies.h"
#include "userspace/runtime/model_session.h"

namespace rocket {

// Runs several frames at once, each in a Session on a thread of its own, so that the host's work on
// one overlaps the NPU's on another. Results come in order. One thread may push while another pops.
class Pipeline {
 public:
  static constexpr size_t kMaxDepth = 16;

  // The frames have the sizes that the Model was opened with. It must outlive the Pipeline.
  Pipeline(const Model& model, size_t depth);

  // Copies the inputs. It fails if `depth` frames have been pushed and not popped.
  void Push(std::span<const ByteView> inputs);
  // Waits for the oldest frame, and passes its outputs to `take`. If the frame's run failed, this
  // throws the run's Error.
  void Pop(FunctionRef<std::span<const ByteView>> take);

 private:
  // A Lane runs one frame at a time, on its own thread.
  class Lane {
   public:
    explicit Lane(const Model& model);
    ~Lane();

    void Start(std::span<const ByteView> inputs);
    std::span<const ByteView> Finish();

   private:
    void Work();

    ModelSession session_;
    std::vector<Bytes> inputs_;
    std::vector<ByteView> views_;
    std::span<const ByteView> outputs_;
    std::exception_ptr error_;
    std::mutex mutex_;
    std::condition_variable changed_;
    bool busy_ = false, closing_ = false;
    std::thread thread_;
  };

  std::optional<ModelCopies> models_;
  std::deque<Lane> lanes_;
  std::mutex pushing_, popping_;
  std::atomic<uint64_t> pushed_ = 0, popped_ = 0;
};

}  // namespace rocket
