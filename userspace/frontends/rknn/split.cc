// SPDX-License-Identifier: MIT
#include "userspace/frontends/rknn/split.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "userspace/npu/chips.h"
#include "userspace/program/cost.h"
#include "userspace/program/touches.h"

namespace rocket::rknn {
namespace {

// What some of one node's tasks do.
struct Work {
  Work(const File& file, const Node& node, const std::vector<Task>& tasks) {
    for (const Task& task : tasks) {
      TaskFields fields(*file.chip);
      fields.Apply(task);
      const DecodedTask decoded = DecoderFor(*file.chip).Decode(fields);
      independent &= decoded.lookup == nullptr && fields.table_entries().empty() && !decoded.clears;
      for (const Access& access : decoded.accesses) {
        const std::optional<BufferRef> at = fields.Target(*access.base);
        independent &= !at || access.writes() == (std::ranges::count(node.outputs, at->buffer) > 0);
        if (!at || !file.tensors[at->buffer].variable) continue;
        const int64_t start = file.tensors[at->buffer].offset + at->offset + access.offset;
        touches.Add({0, start}, access.size, access.writes());
      }
      time += cost::TaskTime(*file.chip, decoded.traffic);
      traffic += decoded.traffic;
    }
  }

  // The tasks write only the node's outputs, read none of those, and leave no state on the core.
  bool independent = true;
  double time = 0;
  cost::Traffic traffic;
  // These are places in the activations' memory, which tensors share. Tiles can overlap there,
  // where one's padding channels are written over by the next.
  Touches touches;
};

// A list of tasks for each core.
using Shares = std::vector<std::vector<Task>>;

// The vendor's cores seem to wait at tasks that touch none of the node's tensors, and to run in
// step by a few bits that no other task has. Without both, a share is an ordinary list of tasks.
std::vector<Task> Uncoupled(const File& file, const Node& node, std::vector<Task> tasks) {
  const auto is_nodes = [&](const Task::Relocation& one) {
    return std::ranges::count(node.inputs, one.target.buffer) +
               std::ranges::count(node.outputs, one.target.buffer) >
           0;
  };
  std::erase_if(tasks,
                [&](const Task& task) { return std::ranges::none_of(task.relocations, is_nodes); });
  for (Task& task : tasks) {
    for (uint64_t& word : task.words) {
      hw::Command command = hw::Command::FromWord(word);
      const hw::Register* const reg = file.chip->registers->WrittenBy(command);
      if (reg == nullptr) continue;
      uint32_t known = 0;
      for (const hw::Field* field : reg->fields) known |= field->mask();
      command.value &= known;
      word = command.word();
    }
  }
  return tasks;
}

// Deals out the tiles of the plan for one core. A tile that uses what the one before it has fetched
// stays with that one.
Shares DealtOut(const File& file, const std::vector<Task>& tiles) {
  const TaskDecoder& decoder = DecoderFor(*file.chip);
  Shares shares(1);
  for (size_t i = 0; i < tiles.size(); ++i) {
    TaskFields fields(*file.chip);
    fields.Apply(tiles[i]);
    const bool due = i > 0 && (2 * i + 1) * file.chip->cores >= 2 * shares.size() * tiles.size();
    if (due && std::ssize(shares) < file.chip->cores && !decoder.NeedsChain(tiles[i]) &&
        !decoder.Decode(fields).keeps_weights)
      shares.emplace_back();
    shares.back().push_back(tiles[i]);
  }
  return shares;
}

// It is infinite if the shares cannot run at once.
double TimeOf(const File& file, const Node& node, const Shares& shares) {
  const auto overlaps = [&](const Task& task) { return DecoderFor(*file.chip).CanOverlap(task); };
  double longest = 0;
  int busy = 0;
  cost::Traffic traffic;
  std::vector<Work> earlier;
  for (const std::vector<Task>& share : shares) {
    Work work(file, node, share);
    const auto clashes = [&](const Work& one) { return one.touches.Clashes(work.touches); };
    if (!work.independent || !std::ranges::all_of(share, overlaps) ||
        std::ranges::any_of(earlier, clashes))
      return INFINITY;
    busy += !share.empty();
    longest = std::max(longest, work.time);
    traffic += work.traffic;
    earlier.push_back(std::move(work));
  }
  // The cores meet before the operator and after it.
  return busy < 2
             ? INFINITY
             : std::max(longest, cost::MemoryTime(*file.chip, traffic, busy)) + 2 * cost::kHandOver;
}

}  // namespace

std::vector<NodeTasks> SharesWorthRunning(const File& file, const NodeTasks& whole) {
  std::vector<NodeTasks> by_core = SharesByNode(file);
  for (size_t i = 0; i < file.nodes.size(); ++i) {
    const Node& node = file.nodes[i];
    Shares vendors;
    for (NodeTasks& share : by_core)
      vendors.push_back(Uncoupled(file, node, std::exchange(share[i], {})));
    const Work alone(file, node, whole[i]);
    if (!alone.independent) continue;
    Shares dealt = DealtOut(file, whole[i]);
    const double vendors_time = TimeOf(file, node, vendors), dealt_time = TimeOf(file, node, dealt);
    if (std::min(vendors_time, dealt_time) >= alone.time) continue;
    Shares& best = vendors_time < dealt_time ? vendors : dealt;
    for (size_t core = 0; core < best.size(); ++core) by_core[core][i] = std::move(best[core]);
  }
  return by_core;
}

}  // namespace rocket::rknn
