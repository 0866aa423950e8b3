// SPDX-License-Identifier: MIT
#include "userspace/frontends/tflite/tflite.h"

#include <algorithm>
#include <map>
#include <set>

#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/frontends/tflite/lists.h"
#include "userspace/frontends/tflite/node.h"
#include "userspace/frontends/tflite/tensors.h"
#include "userspace/ir/validate.h"

namespace rocket {
namespace tflite {
namespace {

// An input or an output: the file's tensor, and the name that the user knows it by.
struct Port {
  int index;
  std::string name;  // If this is empty, it goes by the tensor's.
};

struct EntryPoint {
  int subgraph = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

// Without a signature's name, this takes the first subgraph as it stands.
EntryPoint FindEntryPoint(const Model& model, const std::string& name) {
  if (name.empty()) {
    const SubgraphTable& first = *Entry(model.subgraphs(), 0, "subgraph");
    const auto port = [](int index) { return Port{index}; };
    return {0, Transformed(Copy(first.inputs()), port), Transformed(Copy(first.outputs()), port)};
  }
  const auto ports = [](const auto* list) {
    std::vector<Port> found(Count(list));
    for (size_t i = 0; i < found.size(); ++i)
      found[i] = {static_cast<int>(list->Get(i)->tensor()), Text(list->Get(i)->name())};
    return found;
  };
  std::set<std::string> names;
  for (size_t i = 0; i < Count(model.signatures()); ++i) {
    const Signature& one = *model.signatures()->Get(i);
    if (*names.insert(Text(one.name())).first == name)
      return {static_cast<int>(one.subgraph()), ports(one.inputs()), ports(one.outputs())};
  }
  Fail(ErrorKind::kInput, "there is no signature '{}'; the model has: {}", Printable(name),
       names.empty() ? "none" : Join({names.begin(), names.end()}, ", "));
}

// What the subgraphs of one file share.
struct FileState {
  const SharedBytes& file;
  const Model& model;
  Builder builder;
  TfliteScope scope;
  std::set<int> supported;  // These subgraphs have been checked for unknown operators.
};

// Appends the operators of one subgraph. A loop's body gets a new Importer for each step.
class Importer {
 public:
  Importer(FileState& state, int index, int depth = 0)
      : state_(state),
        builder_(state.builder),
        index_(index),
        depth_(depth),
        subgraph_(*Entry(state.model.subgraphs(), index, "subgraph")),
        reader_(state.file, subgraph_, builder_) {
    Require(depth <= kMaxSubgraphNesting, "subgraphs nest deeper than the limit of {}",
            kMaxSubgraphNesting);
    builder_.Spend(sizeof(Tensor) * (1 + Count(subgraph_.inputs()) + Count(subgraph_.outputs())));
    if (!state.supported.contains(index)) RefuseUnsupportedOperators();
    state.supported.insert(index);
    for (size_t i = 0; i < Count(subgraph_.operators()); ++i) {
      const std::vector<int> read = Copy(subgraph_.operators()->Get(i)->inputs());
      builder_.Spend(sizeof(TfliteNode) + 8 * read.size());
      for (const int tensor : read) last_readers_[tensor] = i;
    }
    for (const int tensor : Copy(subgraph_.outputs())) last_readers_[tensor] = SIZE_MAX;
  }

  Graph RunAsModel(const EntryPoint& entry, const ImportOptions& options) && {
    AddInputs(entry, options);
    ImportOperators();
    for (const Port& port : entry.outputs) AddOutput(port);
    return builder_.Finish();
  }

  // The file's sizes for an output may be out of date, so they all count as open.
  Ports PortsOf(const EntryPoint& entry) const {
    const auto described = [&](const Port& port) {
      Tensor tensor = Describe(port).Like();
      Validate(tensor);
      return tensor;
    };
    Ports ports{Transformed(entry.inputs, [&](const Port& port) { return Declared(port); }),
                Transformed(entry.inputs, described), Transformed(entry.outputs, described)};
    for (Tensor& output : ports.outputs) std::ranges::fill(output.shape, kOpenSize);
    return ports;
  }

  std::vector<TensorId> RunOn(std::span<const TensorId> arguments) && {
    Require(arguments.size() == Count(subgraph_.inputs()), "it takes {} input(s), not {}",
            Count(subgraph_.inputs()), arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) Bind(subgraph_.inputs()->Get(i), arguments[i]);
    ImportOperators();
    std::vector<TensorId> results =
        Transformed(Copy(subgraph_.outputs()), [&](int index) { return Use(index); });
    for (const int index : Copy(subgraph_.outputs())) Release(index, SIZE_MAX);
    return results;
  }

 private:
  static std::string ContextOf(size_t index, const TfliteNode& node) {
    return fmt::format("operator {} ({})", index, NameOf(node));
  }

  // Reads everything about a node except its tensors.
  TfliteNode Identify(size_t index) const {
    const OperatorTable& op = *subgraph_.operators()->Get(index);
    const OperatorCode& entry = *Entry(state_.model.codes(), op.code_index(), "operator code");
    TfliteNode node{std::max(entry.code(), static_cast<Builtin>(entry.short_code())),
                    Text(entry.custom_name()), entry.version()};
    if (Unsupported(node).empty())
      node.options = WithContext(ContextOf(index, node), [&] { return OptionsOf(op, node.code); });
    return node;
  }

  // Names all of them at once, so that the user learns of everything that is missing.
  void RefuseUnsupportedOperators() const {
    std::set<std::string> missing;
    for (size_t i = 0; i < Count(subgraph_.operators()); ++i)
      missing.insert(Unsupported(Identify(i)));
    missing.erase("");
    if (missing.empty()) return;
    Fail(ErrorKind::kUnsupported, "unsupported operator{}: {}", missing.size() > 1 ? "s" : "",
         Join({missing.begin(), missing.end()}, ", "));
  }

  Tensor Describe(const Port& port) const {
    Tensor tensor = reader_.Read(port.index);
    if (!port.name.empty()) tensor.name = port.name;
    return tensor;
  }

  DeclaredInput Declared(const Port& port) const {
    DeclaredInput declared = Declare(Describe(port));
    std::vector<Dimension>& sizes = declared.shape.value();
    const Shape signature = ShortList(reader_.Table(port.index).shape_signature());
    for (size_t axis = 0; axis < std::min(sizes.size(), signature.size()); ++axis)
      sizes[axis].open = signature[axis] <= 0;
    return declared;
  }

  // Only the inputs and outputs stay float16 or 16-bit. Between them, the values are float32.
  static bool HeldAsFloat32(const Tensor& tensor) {
    return tensor.type == DataType::kFloat16 || IsSixteenBit(tensor);
  }

  // An input keeps the file's shape, unless another is given that its signature allows.
  void AddInputs(const EntryPoint& entry, const ImportOptions& options) {
    Graph& graph = builder_.graph();
    const std::vector<Port>& ports = entry.inputs;
    graph.declared = Transformed(ports, [&](const Port& port) { return Declared(port); });
    const std::vector<Shape> shapes = options.Resolve(graph.declared);
    for (size_t i = 0; i < ports.size(); ++i) {
      Tensor input = Describe(ports[i]);
      input.shape = shapes[i];
      TensorId id = graph.inputs.emplace_back(builder_.Add(input));
      if (HeldAsFloat32(input))
        id = builder_.Append(Convert{}, {id}, {input.name, DataType::kFloat32, input.shape});
      Bind(ports[i].index, id);
    }
  }

  // A result that comes from another subgraph, or through a signature, takes the output's name.
  void AddOutput(const Port& port) {
    TensorId id = Use(port.index);
    Tensor output = Describe(port).Like();
    output.shape = builder_[id].shape;
    if (HeldAsFloat32(output)) {
      id = builder_.Append(Convert{}, {id}, std::move(output));
    } else if (builder_[id].name != output.name) {
      id = builder_.Append(Reshape{}, {id}, std::move(output));
    }
    builder_.graph().outputs.push_back(id);
  }

  void ImportOperators() {
    for (size_t i = 0; i < Count(subgraph_.operators()); ++i) {
      TfliteNode node = Identify(i);
      node.table = subgraph_.operators()->Get(i);
      WithContext(ContextOf(i, node), [&] { Import(node); });
      for (const int index : Copy(node.table->inputs())) Release(index, i);
    }
  }

  void Import(TfliteNode& node) {
    const OperatorTable& op = *node.table;
    builder_.Spend(Count(op.custom_options()));
    if (const auto* custom = op.custom_options())
      node.custom_options = {custom->data(), custom->size()};
    node.expand = [this](int index, std::span<const TensorId> inputs) {
      return WithContext(fmt::format("subgraph {}", index),
                         [&] { return Importer(state_, index, depth_ + 1).RunOn(inputs); });
    };
    node.inputs = Transformed(Copy(op.inputs()), [&](int index) { return InputOf(node, index); });
    node.outputs = Transformed(Copy(op.outputs()), [&](int index) { return reader_.Read(index); });
    const std::vector<TensorId> results = Append(builder_, state_.scope, node);
    for (size_t i = 0; i < results.size(); ++i) Bind(op.outputs()->Get(i), results[i]);
  }

  TfliteInput InputOf(const TfliteNode& node, int index) {
    if (index == -1) return {};
    const TensorTable& table = reader_.Table(index);
    if (table.is_variable() && !ids_.contains(index) && StartsAfresh(node)) return {};
    TfliteInput input{Use(index)};
    if (const QuantizationTable* quantization = table.quantization()) {
      input.scale_axis = quantization->axis();
      if (table.type() == TensorType::INT16 && Count(quantization->scale()) > 0)
        input.step = quantization->scale()->Get(0);
    }
    return input;
  }

  TensorId Bind(int index, TensorId id) {
    Require(ids_.emplace(index, id).second, "'{}' is written twice",
            Text(reader_.Table(index).name()));
    if (last_readers_.contains(index) && !builder_[id].constant()) builder_.Hold(id);
    return id;
  }

  // Lets the Builder forget a tensor's value, if `reader` is the last operator that needs it.
  void Release(int index, size_t reader) {
    const auto last = last_readers_.find(index);
    if (last == last_readers_.end() || last->second != reader) return;
    last_readers_.erase(last);
    if (ids_.contains(index)) builder_.Release(ids_.at(index));
  }

  // Returns the graph's tensor for one of the file's. A constant is imported on first use.
  TensorId Use(int index) {
    if (const auto found = ids_.find(index); found != ids_.end()) return found->second;
    auto& constants = state_.scope.constants;
    if (const auto found = constants.find({index_, index}); found != constants.end())
      return Bind(index, found->second);
    Tensor tensor = reader_.Read(index);
    if (reader_.Table(index).is_variable())
      Fail(ErrorKind::kUnsupported, "'{}' keeps its value from one run to the next", tensor.name);
    Require(tensor.constant(), "'{}' is read before it is written, or in a cycle", tensor.name);
    Validate(tensor);
    if (HeldAsFloat32(tensor)) {
      const QuantizationTable* const quantization = reader_.Table(index).quantization();
      tensor = Dequantised(tensor, quantization == nullptr ? 0 : quantization->axis());
    }
    const TensorId id = builder_.Add(std::move(tensor));
    constants.emplace(std::pair{index_, index}, id);
    return Bind(index, id);
  }

  FileState& state_;
  Builder& builder_;
  int index_;
  int depth_;  // It lies within this many other subgraphs.
  const SubgraphTable& subgraph_;
  TensorReader reader_;
  std::map<int, TensorId> ids_;
  std::map<int, size_t> last_readers_;  // For an output this is SIZE_MAX.
};

FileState Open(const SharedBytes& file) {
  Require(file.size() >= 8 && ModelBufferHasIdentifier(file.data()),
          "not a TFLite model: it lacks the TFL3 mark");
  // A FlatBuffer ends within 2 GiB. A larger file has its weights after that.
  flatbuffers::Verifier verifier(file.data(),
                                 std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  Require(VerifyModelBuffer(verifier), "the TFLite model is truncated or damaged");
  const Model& model = *GetModel(file.data());
  Require(model.version() == 3, "its format version is {}, not 3", model.version());
  return {file, model, Builder(file.size())};
}

}  // namespace
}  // namespace tflite

Graph ImportTflite(const SharedBytes& file, const ImportOptions& options) {
  tflite::FileState state = tflite::Open(file);
  state.builder.FindValuesWith(options.find_value);
  const tflite::EntryPoint entry = tflite::FindEntryPoint(state.model, options.signature);
  return tflite::Importer(state, entry.subgraph).RunAsModel(entry, options);
}

Ports TflitePorts(const SharedBytes& file, const ImportOptions& options) {
  tflite::FileState state = tflite::Open(file);
  const tflite::EntryPoint entry = tflite::FindEntryPoint(state.model, options.signature);
  return tflite::Importer(state, entry.subgraph).PortsOf(entry);
}

}  // namespace rocket
