// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/api/onnxruntime/partition.h"

namespace rocket::ort {

// The execution provider of one session. It compiles each partition before it claims it, since a
// later refusal would fail the whole session.
class Provider : public Ep {
 public:
  Provider(const Host& host, const SessionOptions* options);

 private:
  void Claim(const Graph* graph, GraphSupportInfo* claims);
  void HandOver(std::span<const Node*> fused, ComputeInfo** infos, Node** context_nodes);
  void Report(const Graph* graph, const GraphView& view, const std::vector<std::string>& why_not);

  Host host_;
  Settings settings_;
  // These have been claimed and not yet handed over. The key is the name of the first output.
  std::map<std::string, std::unique_ptr<Partition>> claimed_;
  std::string context_error_;
};

}  // namespace rocket::ort
