// SPDX-License-Identifier: MIT
// A model file that contexts share, with the Models that have been loaded from it.
#pragma once

#include <map>
#include <mutex>
#include <tuple>

#include "userspace/api/rknn/core_choice.h"
#include "userspace/api/rknn/port.h"
#include "userspace/frontends/rknn/rknn.h"
#include "userspace/runtime/inherited.h"

namespace rocket::rknn_api {

// Any thread may use it.
class Network {
 public:
  explicit Network(SourceFile file);

  const DeviceInfo& device() const { return info_; }
  // A .rknn file has a graph for each set of shapes that it takes. A source model has one.
  size_t graph_count() const { return std::max<size_t>(graphs_.size(), 1); }
  bool is_compiled() const { return !graphs_.empty(); }

  // Contexts that ask for the same get the same Model, for as long as one of them holds it.
  std::shared_ptr<const InheritedModel> ModelFor(size_t graph, const CoreChoice& choice);

  // `own` is what the Model takes or gives, which matters only for a source model. A size that is
  // not known yet comes out as 0.
  Port InputPort(size_t graph, size_t index, const Tensor& own) const;
  Port OutputPort(size_t graph, size_t index, const Tensor& own) const;

 private:
  using Key = std::tuple<size_t, int, int, bool>;  // The graph, the file, the plan, and the split.

  std::unique_ptr<Model> Open(size_t graph, int plan, bool splits) const;

  std::shared_ptr<SourceFile> file_;
  InheritedDevice device_;
  DeviceInfo info_;
  std::vector<RknnGraph> graphs_;
  bool is_tflite_;
  std::vector<bool> channels_last_;        // It has an entry for each of a source model's inputs.
  std::vector<float> means_, deviations_;  // They are the environment's, for a source model.
  std::mutex mutex_;
  std::map<Key, std::weak_ptr<const InheritedModel>> models_;
  std::shared_ptr<const InheritedModel> source_;  // It is the only Model of a source model.
};

}  // namespace rocket::rknn_api
