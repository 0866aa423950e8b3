// SPDX-License-Identifier: MIT
#include "userspace/api/onnxruntime/grouping.h"

#include <algorithm>
#include <numeric>

namespace rocket::ort {
namespace {

// Returns the node that alone reads what `node` writes, if there is one.
std::optional<size_t> OnlyReader(const ViewedNode& node) {
  if (node.outputs.size() != 1 || node.outputs[0] == nullptr) return std::nullopt;
  const ViewedValue& value = *node.outputs[0];
  if (value.is_graph_output || value.readers.empty() || value.readers[0] != value.readers.back())
    return std::nullopt;
  return value.readers[0];
}

// For each node, this returns the last node of its unit. A unit is an operator together with the
// DequantizeLinear of each input, its activation and its QuantizeLinear, and with what computes its
// weights. Only the last node's outputs leave a unit, so partitions meet in eight bits.
std::vector<size_t> FindUnits(const std::vector<ViewedNode>& nodes,
                              const std::vector<std::string>& why_not) {
  std::vector<bool> constant(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    constant[i] =
        why_not[i].empty() && std::ranges::all_of(nodes[i].inputs, [&](const auto* in) {
          return in == nullptr || in->constant != nullptr || (in->writer && constant[*in->writer]);
        });
  }
  std::vector<size_t> last(nodes.size());
  std::iota(last.begin(), last.end(), 0);
  for (size_t i = nodes.size(); i-- > 0;) {
    const std::optional<size_t> reader = OnlyReader(nodes[i]);
    if (!reader) continue;
    const ViewedNode& next = nodes[*reader];
    const std::optional<size_t> after = next.Is({"Relu", "Clip"}) ? OnlyReader(next) : reader;
    const bool quantised = after && nodes[*after].Is({"QuantizeLinear"});
    // A Cast from a type that is not ours must not take the layer after it away from the NPU.
    const bool from_integers = std::ranges::any_of(nodes[i].inputs, [&](const ViewedValue* in) {
      return in != nullptr && in->writer && nodes[*in->writer].Is({"DequantizeLinear"});
    });
    if (constant[i] || nodes[i].Is({"DequantizeLinear"}) ||
        (quantised && (from_integers || why_not[i].empty())))
      last[i] = last[*reader];
  }
  return last;
}

}  // namespace

std::vector<NodeSet> GroupNodes(const GraphView& graph, std::vector<std::string>& why_not) {
  const std::vector<ViewedNode>& nodes = graph.nodes();
  const std::vector<size_t> last = FindUnits(nodes, why_not);
  std::vector<NodeSet> units(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) units[last[i]].push_back(i);

  // Our units get even levels and the others odd ones, each the lowest that its inputs allow.
  std::vector<size_t> levels(nodes.size());
  std::map<size_t, NodeSet> partitions;
  for (size_t end = 0; end < nodes.size(); ++end) {
    const NodeSet& unit = units[end];
    const auto refused = std::ranges::find_if(unit, [&](size_t i) { return !why_not[i].empty(); });
    size_t& level = levels[end];
    for (const size_t index : unit) {
      for (const auto* values : {&nodes[index].inputs, &nodes[index].captures}) {
        for (const ViewedValue* value : *values) {
          if (value != nullptr && value->writer)
            level = std::max(level, levels[last[*value->writer]]);
        }
      }
    }
    const bool ours = refused == unit.end();
    level += (level % 2 == 0) != ours;
    for (const size_t index : unit) {
      if (ours) partitions[level].push_back(index);
      if (!ours && why_not[index].empty())
        why_not[index] = "it belongs with a " + nodes[*refused].type;
    }
  }
  return Transformed(partitions, [](const auto& entry) {
    NodeSet set = entry.second;
    std::ranges::sort(set);
    return set;
  });
}

bool LeadsToRounding(const GraphView& graph, const NodeSet& set) {
  const std::vector<ViewedNode>& nodes = graph.nodes();
  std::vector<bool> reached(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    const ViewedNode& node = nodes[i];
    const bool inside = std::ranges::binary_search(set, i);
    if (reached[i] && !inside && node.Is({"Floor", "Ceil", "Round"})) return true;
    if (!(reached[i] || inside) || node.Is({"Shape", "Size"})) continue;
    for (const ViewedValue* value : node.outputs) {
      for (const size_t reader : value != nullptr ? value->readers : NodeSet())
        reached[reader] = true;
    }
  }
  return false;
}

}  // namespace rocket::ort
