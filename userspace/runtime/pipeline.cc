// SPDX-License-Identifier: MIT
#include "userspace/runtime/pipeline.h"

#include <utility>

namespace rocket {

Pipeline::Lane::Lane(const Model& model) : session_(model) {
  for (const Tensor& input : model.inputs()) inputs_.emplace_back(input.bytes());
  views_.assign(inputs_.begin(), inputs_.end());
  thread_ = std::thread(&Lane::Work, this);
}

Pipeline::Lane::~Lane() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Pipeline::Lane::Work() {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, [&] { return busy_ || closing_; }), !closing_) {
    try {
      outputs_ = session_.Run(views_);
    } catch (...) {
      error_ = std::current_exception();
    }
    busy_ = false;
    changed_.notify_all();
  }
}

void Pipeline::Lane::Start(std::span<const ByteView> inputs) {
  Require(std::ranges::equal(inputs, views_, {}, &ByteView::size, &ByteView::size),
          "the inputs are not of the model's sizes");
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < inputs.size(); ++i) CopyBytes(inputs[i], inputs_[i].data());
  busy_ = true;
  changed_.notify_all();
}

std::span<const ByteView> Pipeline::Lane::Finish() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !busy_; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  return outputs_;
}

Pipeline::Pipeline(const Model& model, size_t depth) {
  model.RequireNotDeferred();
  Require(depth >= 1 && depth <= kMaxDepth, "a pipeline holds 1 to {} frames, not {}", kMaxDepth,
          depth);
  models_.emplace(model, depth);
  for (size_t i = 0; i < depth; ++i) lanes_.emplace_back(models_->For(i));
}

void Pipeline::Push(std::span<const ByteView> inputs) {
  const std::lock_guard lock(pushing_);
  Require(pushed_ - popped_ < lanes_.size(), "the pipeline is full: it holds {} frame(s)",
          lanes_.size());
  lanes_[pushed_ % lanes_.size()].Start(inputs);
  ++pushed_;
}

void Pipeline::Pop(FunctionRef<std::span<const ByteView>> take) {
  const std::lock_guard lock(popping_);
  Require(popped_ < pushed_, "the pipeline is empty");
  try {
    take(lanes_[popped_ % lanes_.size()].Finish());
  } catch (...) {
    ++popped_;
    throw;
  }
  ++popped_;
}

}  // namespace rocket
