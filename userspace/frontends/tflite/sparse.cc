// SPDX-License-Identifier: MIT
#include "userspace/frontends/tflite/sparse.h"

#include <algorithm>
#include <numeric>

namespace rocket::tflite {
namespace {

// Returns the place in the dense tensor of each value that is stored.
std::vector<int> SparsePlaces(const Shape& shape, const SparseLayout& sparsity, Builder& builder) {
  const Shape& blocked = sparsity.blocked_axes;
  const size_t levels = shape.size() + blocked.size();
  Require(sparsity.order.size() == levels && sparsity.levels.size() == levels,
          "it does not have {} levels", levels);
  const std::vector<int>& order = sparsity.order;
  Shape sizes(levels);
  std::iota(sizes.begin(), sizes.end(), 0);
  Require(std::ranges::is_permutation(order, sizes), "its order does not name each level once");
  std::ranges::copy(shape, sizes.begin());
  std::vector<int64_t> strides = Strides(shape);
  for (const int axis : blocked) {
    const size_t inner = strides.size(),
                 level = std::ranges::find(order, static_cast<int>(inner)) - order.begin();
    const int block = sizes[inner] = sparsity.levels[level].dense_size;
    Require(axis >= 0 && axis < std::ssize(shape) && block > 0 && sizes[axis] % block == 0,
            "blocks of {} do not fit its axis {}", block, axis);
    const int64_t stride = strides[axis];
    strides.push_back(stride);
    strides[axis] *= block;
    sizes[axis] /= block;
  }
  std::vector<int> places = {0};
  for (size_t i = 0; i < levels; ++i) {
    const SparseLayout::Level& level = sparsity.levels[i];
    const int size = sizes[order[i]];
    std::vector<int> below;
    const auto add = [&](int place, int index) {
      below.push_back(place + index * strides[order[i]]);
    };
    if (level.dense) {
      builder.Spend(sizeof(int) * places.size() * size);
      for (const int place : places) {
        for (int index = 0; index < size; ++index) add(place, index);
      }
    } else {
      const std::vector<int>& starts = level.starts;
      const std::vector<int>& indices = level.indices;
      Require(starts.size() == places.size() + 1 && starts[0] == 0 &&
                  std::ranges::is_sorted(starts) && starts.back() <= std::ssize(indices),
              "its level {} does not fit the one above", i);
      for (size_t node = 0; node < places.size(); ++node) {
        for (int at = starts[node]; at < starts[node + 1]; ++at) {
          Require(indices[at] >= 0 && indices[at] < size,
                  "it holds the index {}, for an axis of {}", indices[at], size);
          add(places[node], indices[at]);
        }
      }
    }
    places = std::move(below);
  }
  return places;
}

}  // namespace

Bytes Densified(const Tensor& sparse, const SparseLayout& sparsity, Builder& builder) {
  Validate(sparse.Like());
  Require(!sparse.empty(), "it is empty");
  builder.Spend(sparse.bytes());
  const std::vector<int> places = SparsePlaces(sparse.shape, sparsity, builder);
  const size_t size = SizeOf(sparse.type);
  Require(places.size() * size <= sparse.data.size(), "it holds fewer than {} values",
          places.size());
  Bytes dense(sparse.bytes());
  for (size_t i = 0; i < places.size(); ++i)
    std::copy_n(&sparse.data[i * size], size, &dense[places[i] * size]);
  return dense;
}

}  // namespace rocket::tflite
