// SPDX-License-Identifier: MIT
// Gives each cube its memory. If the Program reuses memory, tensors whose lives do not meet share
// it.
#include <algorithm>
#include <set>

#include "userspace/npu/choices.h"
#include "userspace/npu/compilation.h"
#include "userspace/program/arena.h"

namespace rocket::npu {
namespace {

// The memory of one tensor, and of those that lie within it.
struct Storage {
  int first;  // It is in use from this event of the schedule to the `last`.
  int last;
  int64_t groups = 0;
  bool host_touches = false;
  bool is_port = false;  // It holds an input or an output of the model.
  BufferRef start{};
};

// Fills `program.cubes`, and returns where each node's scratch lies.
std::map<const Node*, BufferRef> AllocateCubes(const Partition& partition,
                                               const std::vector<Event>& events,
                                               const std::map<const Node*, Share>& shares,
                                               MemoryPlanner& memory, Program& program) {
  std::map<TensorId, Storage> storages;
  std::map<const Node*, BufferRef> scratch;
  std::vector<Block> blocks;
  std::vector<BufferRef*> starts;
  std::set<TensorId> ports(program.inputs.begin(), program.inputs.end());
  ports.insert(program.outputs.begin(), program.outputs.end());
  for (const Event& event : events) {
    const auto* const* held = std::get_if<const Node*>(&event);
    // The nodes of a turn on two cores run in no known order, so they all count as its first.
    const int time =
        held != nullptr && shares.contains(*held) ? shares.at(*held).turn : &event - events.data();
    const auto use = [&](TensorId id, bool by_host) {
      const auto [owner, group] = partition.Locate(id);
      Storage& storage = storages.try_emplace(owner, Storage{time, time}).first->second;
      storage.last = std::max(storage.last, time);
      // A direct convolution reads and writes whole pairs of groups.
      storage.groups = std::max(storage.groups, group + RoundUp(Groups(partition.tensors[id]), 2));
      storage.host_touches |= by_host;
      program.cubes.try_emplace(id);
    };
    const auto port = [&](TensorId id, TensorId of_host) {
      use(id, true);
      storages.at(partition.Locate(id).first).is_port |= ports.contains(of_host);
    };
    if (const auto* pack = std::get_if<PackStep>(&event)) port(pack->tensor, pack->source());
    if (const auto* unpack = std::get_if<UnpackStep>(&event))
      port(unpack->tensor, unpack->destination());
    if (held == nullptr || !(*held)->uses_cubes()) continue;
    const Node& node = **held;
    for (const TensorId id : node.inputs) use(id, node.cpu.has_value());
    use(node.output(), node.cpu.has_value());
    if (node.npu) {
      const auto [owner, group] = partition.Locate(node.output());
      const int64_t written =
          RoundUp(Groups(partition.tensors[node.output()]), node.npu->group_multiple());
      storages.at(owner).groups = std::max(storages.at(owner).groups, group + written);
    }
    if (node.npu && node.npu->scratch_bytes() > 0) {
      blocks.push_back({RoundUp(node.npu->scratch_bytes(), MemoryPlanner::kAlignment), time, time});
      starts.push_back(&scratch[&node]);
    }
  }

  const auto layout_of = [&](TensorId owner) {
    const CubePlacement& cube = partition.cubes[owner];
    return CubeLayout{cube.interleaved ? 1 : storages.at(owner).groups, cube.stride,
                      cube.interleaved};
  };
  const auto is_shared = [&](TensorId owner) {
    return program.reuses_memory || partition.cubes[owner].shared;
  };
  for (auto& [owner, storage] : storages) {
    const Tensor& tensor = partition.tensors[owner];
    const int64_t size = RoundUp(layout_of(owner).Size(tensor.batch()), MemoryPlanner::kAlignment);
    // Mainline's driver maintains the cache for whole buffers, so a small one is cheaper.
    if ((program.reuses_memory ? storage.is_port : storage.host_touches) &&
        !partition.cubes[owner].shared) {
      storage.start = memory.AddBuffer(size, tensor.name);
      program.live_bytes += size;
    } else {
      blocks.push_back({size, storage.first, storage.last});
      starts.push_back(&storage.start);
    }
  }
  if (!blocks.empty()) {
    const Arena arena = program.reuses_memory ? PlanArena(blocks) : OneAfterAnother(blocks);
    const BufferRef base = memory.AddBuffer(arena.size, "activations");
    for (size_t i = 0; i < starts.size(); ++i) *starts[i] = base + arena.offsets[i];
    program.live_bytes += arena.live;
  }

  for (auto& [id, cube] : program.cubes) {
    const auto [owner, group] = partition.Locate(id);
    cube = Cube{storages.at(owner).start, layout_of(owner), is_shared(owner),
                !is_shared(owner) && partition.cubes[owner].padded}
               .From(group);
  }
  return scratch;
}

}  // namespace

void Allocate(Compilation& compilation) {
  Program& program = compilation.program;
  program.chip = compilation.options.target.chip;
  program.tensors = compilation.partition.tensors;
  program.inputs = compilation.graph.inputs;
  program.outputs = compilation.graph.outputs;
  program.reuses_memory = compilation.options.reuse_memory;
  program.cores = compilation.options.cores;
  program.choices = ChoicesOf(compilation.options);
  int64_t constant_bytes = 0;
  for (const Tensor& tensor : compilation.graph.tensors) constant_bytes += tensor.data.size();
  MemoryPlanner& memory =
      compilation.memory.emplace(program, constant_bytes, compilation.options.separate_weights);
  compilation.scratch =
      AllocateCubes(compilation.partition, compilation.events, compilation.shares, memory, program);
}

}  // namespace rocket::npu
