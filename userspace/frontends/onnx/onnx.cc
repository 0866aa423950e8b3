// SPDX-License-Identifier: MIT
#include "userspace/frontends/onnx/onnx.h"

#include <algorithm>
#include <set>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/frontends/onnx/fields.h"
#include "userspace/frontends/onnx/signatures.h"

namespace rocket {
namespace onnx {
namespace {

class Importer {
 public:
  explicit Importer(SourceFile& file)
      : context_{Builder(file.contents().size()), TensorReader(context_.builder, file)},
        model_(Parse(file.contents(), context_.builder)) {
    context_.opset = model_.opset;
  }

  Graph Run(const ImportOptions& options) && {
    RefuseUnsupported(model_);
    CountReaders();
    AddInputs(options);
    for (size_t i = 0; i < model_.nodes.size(); ++i) {
      const Node& node = model_.nodes[i];
      WithContext(fmt::format("operator {} ({}{}{})", i, node.type, node.name.empty() ? "" : " ",
                              ImportName(node.name)),
                  [&] { Import(node); });
    }
    for (const Port& port : model_.outputs) AddOutput(port);
    return context_.builder.Finish();
  }

 private:
  void CountReaders() {
    std::set<std::vector<std::string_view>> quantisers;
    for (const Node& node : model_.nodes) {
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
    for (const Port& port : model_.outputs) {
      ++reads_left_[port.name];
      ++readers_[port.name];
    }
  }

  void AddInputs(const ImportOptions& options) {
    std::vector<std::string> names;
    names.reserve(model_.inputs.size());
    for (const Port& port : model_.inputs) names.push_back(ImportName(port.name));
    options.RequireKnown(names);
    for (const Port& port : model_.inputs) {
      const std::string name = ImportName(port.name);
      const DataType type =
          WithContext(fmt::format("the input '{}'", name), [&] { return ImportType(port.type); });
      const Shape* const declared = port.shape ? &*port.shape : nullptr;
      const std::optional<Shape> own =
          options.ShapeOfArray(name, declared, &port - model_.inputs.data(), names.size());
      const Shape shape = own ? *own : options.ShapeOf(name, declared);
      const TensorId id = context_.builder.Add({name, type, shape});
      // The ids rise, so that the list can be searched.
      context_.builder.graph().inputs.push_back(id);
      Bind(port.name, {id, nullptr, PlainOrder(shape.size()), IsFloat(type), true});
    }
  }

  void Bind(std::string_view name, Value value) {
    value.exclusive &= readers_[name] == 1;
    Require(!model_.initialisers.contains(name) && values_.emplace(name, std::move(value)).second,
            "'{}' is written twice", ImportName(name));
  }

  // A constant is read from the file when it is first needed, and let go after its last reader.
  Value Take(std::string_view name) {
    auto found = values_.find(name);
    if (found == values_.end()) {
      Require(model_.initialisers.contains(name),
              "'{}' is read before it is written, or in a cycle", ImportName(name));
      found =
          values_.emplace(name, ConstantValue(context_.reader.Read(model_.initialisers.at(name))))
              .first;
    }
    return --reads_left_[name] == 0 ? std::move(found->second) : found->second;
  }

  void Import(const Node& node) {
    std::vector<std::optional<Value>> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string_view name : node.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : std::optional(Take(name)));
    }
    Call call(context_, node, std::move(inputs));
    AllHandlers().at(node.type).run(call);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string_view name = node.outputs[i];
      if (name.empty() || !reads_left_.contains(name)) continue;
      Bind(name, std::move(call.results().at(i)));
    }
  }

  void AddOutput(const Port& port) {
    const Node none;
    Call call(context_, none, {Take(port.name)});
    Builder& builder = context_.builder;
    Graph& graph = builder.graph();
    const bool half = port.type == schema::TensorProto::DataType::kFloat16 && call.In(0).real;
    const Value value =
        half ? Map(call, Unary{Unary::Function::kRoundToHalf}, call.In(0)) : call.In(0);
    TensorId id = call.InOrder(value, PlainOrder(value.rank()));
    Tensor output = builder[id].Like();
    if (value.real && !IsFloat(output.type)) {
      id = builder.Append(Convert{}, {id}, {"", DataType::kFloat32, output.shape});
    } else if (std::ranges::binary_search(graph.inputs, id) || !outputs_.insert(id).second) {
      id = builder.Append(Reshape{}, {id}, std::move(output));
    }
    graph.tensors[id].name = ImportName(port.name);
    graph.outputs.push_back(id);
  }

  Context context_;
  Model model_;
  std::set<TensorId> outputs_;
  std::map<std::string_view, Value> values_;
  std::map<std::string_view, size_t> readers_;
  std::map<std::string_view, size_t> reads_left_;
};

}  // namespace

const Handlers& AllHandlers() {
  static const Handlers handlers = [] {
    Handlers all;
    for (const auto add :
         {AddLayers, AddResize, AddArithmetic, AddLogic, AddShapes, AddTransformer, AddQuantised})
      add(all);
    return all;
  }();
  return handlers;
}

}  // namespace onnx

bool LooksLikeOnnx(ByteView file) {
  return file.size() >= 3 && file[0] == onnx::schema::ModelProto::kIrVersion << 3 && file[1] > 0 &&
         file[1] < 64;
}

Graph ImportOnnx(SourceFile& file, const ImportOptions& options) {
  Require(file.contents().size() <= INT32_MAX,
          "it passes protobuf's limit of 2 GiB; save its weights as external data");
  return onnx::Importer(file).Run(options);
}

}  // namespace rocket
