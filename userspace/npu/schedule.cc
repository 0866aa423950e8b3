// SPDX-License-Identifier: MIT
#include "userspace/npu/schedule.h"

#include <algorithm>

namespace rocket::npu {

std::vector<Event> Schedule(const Partition& partition, const std::vector<TensorId>& outputs) {
  // The CPU has the even turns.
  std::vector<std::vector<const Node*>> turns;
  std::vector<size_t> turn_of(partition.tensors.size());
  std::vector<bool> host_reads(partition.tensors.size());
  for (const TensorId id : outputs) host_reads[id] = true;
  for (const Node& node : partition.nodes) {
    size_t turn = 0;
    for (const TensorId id : node.inputs) {
      const std::optional<Gathering>& gathering = partition.cubes[id].gathering;
      const TensorId source = gathering ? gathering->source : id;
      turn = std::max(turn, turn_of[source]);
      if (gathering || !node.uses_cubes()) host_reads[source] = true;
    }
    turn += (turn % 2 == 0) != node.starts_on_host();
    for (const TensorId id : node.outputs) turn_of[id] = turn;
    turns.resize(std::max(turns.size(), turn + 1));
    turns[turn].push_back(&node);
  }

  std::vector<Event> events;
  std::vector<bool> in_cube(partition.tensors.size());
  const auto run_together = [&](std::span<const Node* const> nodes) {
    for (const Node* node : nodes) {
      if (!node->uses_cubes()) continue;
      for (const TensorId id : node->inputs) {
        if (!in_cube[id]) events.emplace_back(PackStep{id, partition.cubes[id].gathering});
        in_cube[id] = true;
      }
      in_cube[node->output()] = true;
    }
    events.insert(events.end(), nodes.begin(), nodes.end());
    for (const Node* node : nodes) {
      if (node->uses_cubes() && host_reads[node->output()])
        events.emplace_back(UnpackStep{node->output()});
    }
  };
  for (size_t turn = 0; turn < turns.size(); ++turn) {
    if (turn % 2 == 1) run_together(turns[turn]);
    for (size_t i = 0; turn % 2 == 0 && i < turns[turn].size(); ++i)
      run_together({&turns[turn][i], 1});
  }
  return events;
}

}  // namespace rocket::npu
