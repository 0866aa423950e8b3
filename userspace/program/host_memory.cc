// SPDX-License-Identifier: MIT
#include "userspace/program/host_memory.h"

#include "userspace/base/error.h"

namespace rocket {

namespace {

// A block that lies within another one.
struct Nest {
  int parent;
  int64_t offset;
};

// Has each input of a concatenation lie where it belongs in the output, if it is one run of bytes
// there, and lies in no other yet.
void NestParts(const Program& program, const Operator& op, const std::vector<int>& block_of,
               std::map<int, Nest>& nests) {
  const Tensor& joined = program.tensors[op.output()];
  const auto outer = std::span(joined.shape).first(op.kind.Get<Concatenate>().axis);
  if (std::ranges::count(outer, 1) != std::ssize(outer)) return;
  int64_t offset = 0;
  for (const TensorId id : op.inputs) {
    const Tensor& part = program.tensors[id];
    if (block_of[id] >= 0 && SameEncoding(part, joined))
      nests.try_emplace(block_of[id], Nest{block_of[op.output()], offset});
    offset += part.elements() * SizeOf(joined.type);
  }
}

}  // namespace

Arena PlanHostMemory(const Program& program) {
  const int end = std::ssize(program.steps) + 1;
  std::vector<Block> blocks;
  std::vector<int> block_of(program.tensors.size(), -1);
  std::map<int, Nest> nests;
  int time = 0;
  const auto write = [&](TensorId id) {
    const Tensor& tensor = program.tensors[id];
    Require(tensor.data.empty() && block_of[id] < 0, "'{}' is written twice", tensor.name);
    block_of[id] = blocks.size();
    blocks.push_back({RoundUp(tensor.bytes(), 64), time, time});
  };
  const auto read = [&](TensorId id) {
    const Tensor& tensor = program.tensors[id];
    if (tensor.constant()) return;
    Require(block_of[id] >= 0, "'{}' is read before it is written", tensor.name);
    blocks[block_of[id]].last = time;
  };

  for (const TensorId id : program.inputs) write(id);
  for (const Step& step : program.steps) {
    ++time;
    if (const auto* pack = std::get_if<PackStep>(&step)) read(pack->source());
    if (const auto* unpack = std::get_if<UnpackStep>(&step)) write(unpack->destination());
    const auto read_operands = [&](const StagedMatmul& product) {
      if (!product.softmax_beta) read(product.left);
      if (product.right) read(*product.right);
    };
    if (const auto* stage = std::get_if<StageStep>(&step))
      read_operands(program.matmuls[stage->matmul]);
    if (const auto* collect = std::get_if<CollectStep>(&step)) {
      const StagedMatmul& product = program.matmuls[collect->matmul];
      if (product.split()) read_operands(product);
      write(product.output);
    }
    if (const auto* cpu = std::get_if<CpuStep>(&step); cpu != nullptr && !cpu->in_cubes) {
      for (const TensorId id : cpu->op.inputs) read(id);
      const TensorId first = cpu->op.inputs.empty() ? -1 : cpu->op.inputs[0];
      for (const TensorId id : cpu->op.outputs) {
        write(id);
        // A reshape shares its input's memory.
        if (!cpu->op.As<Reshape>() || block_of[first] < 0) continue;
        blocks.pop_back();
        block_of[id] = block_of[first];
      }
      if (cpu->op.As<Concatenate>()) NestParts(program, cpu->op, block_of, nests);
    }
  }
  time = end;
  for (const TensorId id : program.outputs) read(id);

  // A block comes before the one that it lies in.
  for (const auto& [block, nest] : nests) {
    Block& parent = blocks[nest.parent];
    parent = {parent.size, std::min(parent.first, blocks[block].first),
              std::max(parent.last, blocks[block].last)};
    blocks[block].size = 0;
  }
  Arena by_block = program.reuses_memory ? PlanArena(blocks) : OneAfterAnother(blocks);
  if (by_block.size > kMaxHostBytes) {
    Fail(ErrorKind::kUnsupported, "the network needs more than the limit of {} MiB on the CPU",
         kMaxHostBytes >> 20);
  }
  for (auto nest = nests.rbegin(); nest != nests.rend(); ++nest)
    by_block.offsets[nest->first] = by_block.offsets[nest->second.parent] + nest->second.offset;
  Arena arena{{}, by_block.size, by_block.live};
  for (const int block : block_of)
    arena.offsets.push_back(block < 0 ? -1 : by_block.offsets[block]);
  return arena;
}

}  // namespace rocket
