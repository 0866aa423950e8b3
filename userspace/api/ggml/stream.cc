// SPDX-License-Identifier: MIT
#include "userspace/api/ggml/stream.h"

#include <algorithm>
#include <cstring>

#include "userspace/base/half.h"
#include "userspace/base/usage.h"

namespace rocket::ggml {
namespace {

// With more rows, a submit costs little beside the work, and the results would take much memory.
constexpr size_t kMostEarlyRows = 64;

size_t ElementsOf(const Tensor& tensor) {
  return tensor.sizes[0] * tensor.sizes[1] * tensor.sizes[2] * tensor.sizes[3];
}

bool IsPlainFloats(const Tensor& tensor) {
  size_t stride = sizeof(float);
  for (int axis = 0; axis < 4; stride *= tensor.sizes[axis++]) {
    if (tensor.sizes[axis] != 1 && tensor.strides[axis] != stride) return false;
  }
  return tensor.type == kFloat32;
}

}  // namespace

void Stream::Compute(void* graph) {
  const Host& host = npu_.host;
  const std::lock_guard lock(npu_.mutex);
  nodes_.clear();
  for (int i = 0; i < host.node_count(graph); ++i) {
    Tensor* const node = host.node(graph, i);
    if (host.IsIdle(*node)) continue;
    if (!(node->flags & kComputeFlag) || ElementsOf(*node) == 0) continue;
    Require(node->op == host.product && Npu::CanPack(*node->sources[0]),
            "{} is no product of weights that this backend supports", node->name);
    nodes_.push_back(node);
  }
  for (size_t first = 0, end = 0; first < nodes_.size(); first = end) {
    while (end < nodes_.size() && nodes_[end]->sources[1] == nodes_[first]->sources[1]) ++end;
    Multiply(std::span(nodes_).subspan(first, end - first));
  }
}

std::span<const float> Stream::RowsOf(const Tensor& tensor) {
  const size_t count = ElementsOf(tensor), length = tensor.sizes[0];
  if (IsPlainFloats(tensor)) return {reinterpret_cast<const float*>(tensor.data), count};
  gathered_.resize(count);
  for (size_t row = 0; row < count / length; ++row) {
    const size_t matrix = row / tensor.sizes[1];
    const uint8_t* const first = tensor.data + row % tensor.sizes[1] * tensor.strides[1] +
                                 matrix % tensor.sizes[2] * tensor.strides[2] +
                                 matrix / tensor.sizes[2] * tensor.strides[3];
    for (size_t i = 0; i < length; ++i) {
      const ByteView value(first + i * tensor.strides[0], tensor.type == kFloat32 ? 4 : 2);
      gathered_[row * length + i] =
          tensor.type == kFloat32 ? Load<float>(value, 0) : FromHalf(Load<uint16_t>(value, 0));
    }
  }
  return gathered_;
}

// The nodes share their rows.
void Stream::Multiply(std::span<Tensor* const> nodes) {
  const Tensor& input = *nodes[0]->sources[1];
  const std::span<const float> values = RowsOf(input);
  const size_t rows = values.size() / input.sizes[0];
  Require(rows <= INT32_MAX, "{} has too many rows", input.name);
  const auto matrix_of = [&](const Tensor* node) -> const Matrix& {
    return storage_of_(node->sources[0]->buffer).MatrixOf(*node->sources[0]);
  };
  const Matrix leader = leader_.lock();
  const bool follows = &input == leaders_rows_ && leader && leader != matrix_of(nodes[0]) &&
                       leader->depth() == input.sizes[0];
  const bool same_rows = follows && !early_.empty() && values.size() == early_rows_.size() &&
                         std::memcmp(values.data(), early_rows_.data(), values.size_bytes()) == 0;
  if (!follows) {
    // What was computed ahead and never asked for is not computed again.
    if (!early_.empty()) followers_.erase(leader_);
    early_.clear();
    leader_ = matrix_of(nodes[0]);
    leaders_rows_ = &input;
  }
  products_.clear();
  for (const Tensor* node : nodes) {
    const Matrix& weights = matrix_of(node);
    const std::span output(reinterpret_cast<float*>(node->data), ElementsOf(*node));
    if (same_rows && TakeEarly(weights, output)) continue;
    products_.push_back({weights.get(), output.data()});
    if (!follows) continue;
    std::vector<KnownMatrix>& known = followers_[leader_];
    if (std::ranges::none_of(known, [&](const KnownMatrix& one) { return one.lock() == weights; }))
      known.emplace_back(weights);
  }
  if (!follows && rows <= kMostEarlyRows) AddFollowers(rows);
  if (!follows && !early_.empty()) early_rows_.assign(values.begin(), values.end());
  try {
    npu_.Multiply(rows, values.data(), products_);
  } catch (...) {
    early_.clear();
    throw;
  }
  if (Usage* const usage = SharedUsage()) {
    usage->products += nodes.size();
    for (const Tensor* node : nodes) usage->npu_macs += ElementsOf(*node) * input.sizes[0];
  }
}

bool Stream::TakeEarly(const Matrix& weights, std::span<float> output) {
  const auto early =
      std::ranges::find_if(early_, [&](const Early& one) { return one.weights.lock() == weights; });
  if (early == early_.end()) return false;
  std::copy_n(&early_results_[early->offset], output.size(), output.begin());
  early_.erase(early);
  return true;
}

void Stream::AddFollowers(size_t rows) {
  const auto known = followers_.find(leader_);
  if (known == followers_.end()) return;
  size_t size = 0;
  for (const KnownMatrix& follower : known->second) {
    const Matrix weights = follower.lock();
    if (!weights) continue;
    early_.push_back({follower, size});
    size += rows * weights->columns();
  }
  early_results_.resize(size);
  for (const auto& [weights, offset] : early_)
    products_.push_back({weights.lock().get(), &early_results_[offset]});
}

}  // namespace rocket::ggml
