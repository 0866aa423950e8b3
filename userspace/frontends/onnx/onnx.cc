// SPDX-License-Identifier: MIT
#include "userspace/frontends/onnx/onnx.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/frontends/onnx/fields.h"
#include "userspace/frontends/onnx/signatures.h"

namespace rocket {
namespace onnx {
namespace {

// Unless its operator has said otherwise, a result has the type of the first input that is held in
// the same way. That does not follow for the results of a subgraph.
void InheritType(const Call& call, Value& result) {
  if (call.IsDeclared(result)) return;
  result.declared = 0;
  for (const auto& [name, attribute] : call.node().attributes) {
    if (attribute.graph) return;
  }
  for (size_t i = 0; i < call.inputs(); ++i) {
    if (call.node().inputs[i].empty() || call.TypeOf(call.In(i)) != call.TypeOf(result)) continue;
    result.declared = call.In(i).declared;
    return;
  }
}

// The values of one graph, by name.
class Scope {
 public:
  Scope(Context& context, const Body& graph) : context_(context), graph_(graph) { CountReaders(); }

  std::vector<Value> Run(const NamedValues& given) {
    for (const Port& port : graph_.inputs) Bind(port.name, given.at(port.name));
    for (const std::string_view name : graph_.captures) {
      if (given.contains(name)) Bind(name, given.at(name));
    }
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const Node& node = graph_.nodes[i];
      WithContext(fmt::format("operator {} ({}{}{})", i, node.type, node.name.empty() ? "" : " ",
                              ImportName(node.name)),
                  [&] { Import(node); });
    }
    return Transformed(graph_.outputs, [&](const auto& output) { return Take(output.name); });
  }

 private:
  void CountReaders() {
    std::set<std::vector<std::string_view>> quantisers;
    for (const Node& node : graph_.nodes) {
      // Some tools repeat a QuantizeLinear for each of its readers. A shape is no tensor's
      // contents.
      const bool harmless =
          node.type == "Shape" || (node.type == "QuantizeLinear" && node.inputs.size() == 3 &&
                                   !quantisers.insert(node.inputs).second);
      for (const std::string_view name : node.inputs) {
        if (node.type == "Transpose") context_.transposed.insert(name);
        ++reads_left_[name];
        readers_[name] += !harmless;
      }
    }
    for (const Port& port : graph_.outputs) {
      ++reads_left_[port.name];
      ++readers_[port.name];
    }
  }

  void Bind(std::string_view name, Value value) {
    value.exclusive &= readers_[name] == 1;
    if (!value.constant && reads_left_[name] > 0) context_.builder.Hold(value.id);
    Require(!graph_.initialisers.contains(name) && values_.emplace(name, std::move(value)).second,
            "'{}' is written twice", ImportName(name));
  }

  // A constant is read from the file when it is first needed, and let go after its last reader.
  Value Take(std::string_view name) {
    auto found = values_.find(name);
    if (found == values_.end()) {
      Require(graph_.initialisers.contains(name),
              "'{}' is read before it is written, or in a cycle", ImportName(name));
      found = values_.emplace(name, ReadConstant(context_, graph_.initialisers.at(name))).first;
    }
    return --reads_left_[name] == 0 ? std::move(found->second) : found->second;
  }

  void Import(const Node& node) {
    std::vector<std::optional<Value>> inputs(node.inputs.size());
    std::vector<TensorId> last_read;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (node.inputs[i].empty()) continue;
      inputs[i] = Take(node.inputs[i]);
      if (inputs[i]->id >= 0 && reads_left_[node.inputs[i]] == 0)
        last_read.push_back(inputs[i]->id);
    }
    Call call(context_, node, std::move(inputs));
    AllHandlers().at(node.type).run(call);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string_view name = node.outputs[i];
      if (name.empty() || !reads_left_.contains(name)) continue;
      InheritType(call, call.results().at(i));
      Bind(name, std::move(call.results()[i]));
    }
    for (const TensorId id : last_read) context_.builder.Release(id);
  }

  Context& context_;
  const Body& graph_;
  std::unordered_map<std::string_view, Value> values_;
  std::unordered_map<std::string_view, size_t> readers_;
  std::unordered_map<std::string_view, size_t> reads_left_;
};

// Returns the type in which the caller passes or gets a tensor.
DataType TypeOfPort(const Port& port, const ImportOptions& options) {
  const bool half = options.float16_ports && Is(port.type, schema::DataType::kFloat16);
  return half ? DataType::kFloat16 : ImportType(port.type);
}

NamedValues AddInputs(Call& call, const std::vector<Port>& ports, const ImportOptions& options) {
  Graph& graph = call.builder().graph();
  for (const Port& port : ports) graph.declared.push_back({ImportName(port.name), port.shape});
  const std::vector<Shape> shapes = options.Resolve(graph.declared);
  NamedValues inputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    const std::string& name = graph.declared[i].name;
    const DataType type = WithContext(fmt::format("the input '{}'", name),
                                      [&] { return TypeOfPort(ports[i], options); });
    const Tensor input{name, type, shapes[i]};
    // The ids rise, so that the list can be searched.
    const TensorId id = graph.inputs.emplace_back(call.builder().Add(input));
    const Order order = PlainOrder(input.rank());
    Value& value = inputs[ports[i].name];
    value = input.empty() ? ConstantValue(input) : Value{id, nullptr, order, IsFloat(type), true};
    if (type == DataType::kFloat16)
      value = call.Apply(Convert{}, {id}, {name, DataType::kFloat32, input.shape}, order, true);
    value.declared = ports[i].type;
  }
  return inputs;
}

void AddOutputs(Call& call, const std::vector<Port>& ports, const std::vector<Value>& values,
                const ImportOptions& options) {
  Graph& graph = call.builder().graph();
  std::set<TensorId> named(graph.inputs.begin(), graph.inputs.end());
  for (size_t i = 0; i < ports.size(); ++i) {
    const bool half = options.float16_ports && Is(ports[i].type, schema::DataType::kFloat16);
    TensorId id = call.AsOutput(half ? values[i] : RoundedTo(call, values[i], ports[i].type));
    if (half)
      id =
          call.builder().Append(Convert{}, {id}, {"", DataType::kFloat16, graph.tensors[id].shape});
    if (!named.insert(id).second)
      id = call.builder().Append(Reshape{}, {id}, graph.tensors[id].Like());
    graph.tensors[id].name = ImportName(ports[i].name);
    graph.outputs.push_back(id);
  }
}

Tensor AsDeclared(const Port& port, const ImportOptions& options) {
  const auto size = [](const Dimension& one) { return one.open ? kOpenSize : *one.size; };
  // Some files do not give an output's type.
  return {ImportName(port.name), port.type == 0 ? DataType::kFloat32 : TypeOfPort(port, options),
          port.shape ? Transformed(*port.shape, size) : Shape{kOpenSize}};
}

void OpenExternalData(TensorReader& reader, const Body& graph) {
  for (const auto& [name, tensor] : graph.initialisers) reader.OpenExternalData(tensor);
  for (const Node& node : graph.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      reader.OpenExternalData(attribute.tensor);
      if (attribute.graph) OpenExternalData(reader, *attribute.graph);
    }
  }
}

}  // namespace

std::vector<Value> ImportNodes(Context& context, const Body& graph, const NamedValues& given) {
  return Scope(context, graph).Run(given);
}

const Handlers& AllHandlers() {
  static const Handlers handlers = [] {
    Handlers all;
    for (const auto add : {AddCasts, AddEinsum, AddGenerators, AddIndexing, AddLosses, AddPadding,
                           AddReductions, AddSignal})
      add(all);
    for (const auto add :
         {AddControl, AddLayers, AddResize, AddArithmetic, AddLogic, AddSelection, AddShapes,
          AddAttention, AddBlocks, AddFused, AddFusedAttention, AddLoops, AddNorms, AddPools,
          AddRecurrent, AddSampling, AddInteger, AddQuantised})
      add(all);
    return all;
  }();
  return handlers;
}

}  // namespace onnx

bool LooksLikeOnnx(ByteView file) {
  return file.size() >= 3 &&
         file[0] == static_cast<int>(onnx::schema::ModelProto::kIrVersion) << 3 && file[1] > 0 &&
         file[1] < 64;
}

Ports OnnxPorts(SourceFile& file, const ImportOptions& options) {
  Builder builder(file.contents().size());
  const onnx::Model model = onnx::Parse(file.contents(), builder);
  RefuseUnsupported(model, model.graph);
  onnx::TensorReader reader(builder, file);
  onnx::OpenExternalData(reader, model.graph);
  const auto declare = [](const onnx::Port& port) {
    return DeclaredInput{ImportName(port.name), port.shape};
  };
  const auto describe = [&](const onnx::Port& port) { return onnx::AsDeclared(port, options); };
  return {Transformed(model.graph.inputs, declare), Transformed(model.graph.inputs, describe),
          Transformed(model.graph.outputs, describe)};
}

Graph ImportOnnx(SourceFile& file, const ImportOptions& options) {
  Require(file.contents().size() <= INT32_MAX,
          "it passes protobuf's limit of 2 GiB; save its weights as external data");
  onnx::Context context{Builder(file.contents().size()), onnx::TensorReader(context.builder, file)};
  const onnx::Model model = onnx::Parse(file.contents(), context.builder);
  context.opset = model.opset;
  context.model = &model;
  context.builder.FindValuesWith(options.find_value);
  RefuseUnsupported(model, model.graph);
  const onnx::Node none;
  onnx::Call call(context, none, {});
  const onnx::NamedValues inputs = onnx::AddInputs(call, model.graph.inputs, options);
  onnx::AddOutputs(call, model.graph.outputs, ImportNodes(context, model.graph, inputs), options);
  return context.builder.Finish();
}

}  // namespace rocket
