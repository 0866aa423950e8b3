// SPDX-License-Identifier: MIT
#include "userspace/import/tflite.h"

#include <algorithm>
#include <map>
#include <set>

#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/graph/validate.h"
#include "userspace/import/tflite_generated.h"

namespace rocket {
namespace {

namespace fb = flatbuffers;

constexpr size_t kMaxNameBytes = 512;

template <typename T>
size_t Count(const fb::Vector<T>* list) {
  return list == nullptr ? 0 : list->size();
}

template <typename T>
auto Entry(const fb::Vector<T>* list, int64_t index, const char* what) {
  Require(index >= 0 && static_cast<size_t>(index) < Count(list), "there is no {} {}", what, index);
  return list->Get(index);
}

// Some converters align their 64-bit lists to only 4 bytes.
template <typename T>
std::vector<T> Copy(const fb::Vector<T>* list) {
  std::vector<T> values(Count(list));
  if (!values.empty()) std::memcpy(values.data(), list->Data(), values.size() * sizeof(T));
  return values;
}

std::string Text(const fb::String* text) {
  return text == nullptr ? "" : Printable(text->string_view().substr(0, kMaxNameBytes));
}

DataType ImportType(tflite::TensorType type, const std::string& name) {
  switch (type) {
    case tflite::TensorType::FLOAT32:
      return DataType::kFloat32;
    case tflite::TensorType::INT32:
      return DataType::kInt32;
    case tflite::TensorType::UINT8:
      return DataType::kUint8;
    case tflite::TensorType::INT8:
      return DataType::kInt8;
  }
  Fail(ErrorKind::kUnsupported, "'{}' has TFLite type {}, not int8, uint8, int32 or float32", name,
       static_cast<int>(type));
}

Activation ImportActivation(tflite::ActivationType type) {
  switch (type) {
    case tflite::ActivationType::NONE:
      return Activation::kNone;
    case tflite::ActivationType::RELU:
      return Activation::kRelu;
    case tflite::ActivationType::RELU_N1_TO_1:
      return Activation::kReluMinus1To1;
    case tflite::ActivationType::RELU6:
      return Activation::kRelu6;
  }
  Fail(ErrorKind::kUnsupported, "fused activation {} is not supported", static_cast<int>(type));
}

template <typename Options>
const Options& OptionsOf(const tflite::OperatorTable& op) {
  const Options* options = op.options_as<Options>();
  Require(options != nullptr, "its options are missing");
  return *options;
}

class Importer {
 public:
  explicit Importer(ByteView file)
      : file_(file),
        model_(*tflite::GetModel(file.data())),
        subgraph_(*Entry(model_.subgraphs(), 0, "subgraph")) {}

  Graph Run() && {
    Require(model_.version() == 3, "its format version is {}, not 3", model_.version());
    RefuseUnsupportedOperators();
    for (const int index : Copy(subgraph_.inputs())) graph_.inputs.push_back(Use(index));
    for (size_t i = 0; i < Count(subgraph_.operators()); ++i) {
      const tflite::OperatorTable& op = *subgraph_.operators()->Get(i);
      WithContext(fmt::format("operator {} ({})", i, NameOf(op)), [&] {
        Require(Count(op.outputs()) == 1, "it has {} outputs, not 1", Count(op.outputs()));
        Operator result{.inputs = {Use(Entry(op.inputs(), 0, "input"))},
                        .output = Use(op.outputs()->Get(0))};
        result.kind = (this->*Handlers().at(CodeOf(op)))(op, result);
        graph_.operators.push_back(std::move(result));
      });
    }
    for (const int index : Copy(subgraph_.outputs())) graph_.outputs.push_back(Use(index));
    return std::move(graph_);
  }

 private:
  using Kind = decltype(Operator::kind);
  using Handler = Kind (Importer::*)(const tflite::OperatorTable&, const Operator&);

  static const std::map<tflite::Builtin, Handler>& Handlers() {
    using tflite::Builtin;
    static const std::map<Builtin, Handler> handlers = {
        {Builtin::AVERAGE_POOL_2D, &Importer::ImportPool},
        {Builtin::CONV_2D, &Importer::ImportConvolution<tflite::ConvOptions>},
        {Builtin::DEPTHWISE_CONV_2D, &Importer::ImportConvolution<tflite::DepthwiseOptions>},
        {Builtin::DEQUANTIZE, &Importer::ImportPlain<Convert>},
        {Builtin::QUANTIZE, &Importer::ImportPlain<Convert>},
        {Builtin::RESHAPE, &Importer::ImportPlain<Reshape>},
        {Builtin::SQUEEZE, &Importer::ImportPlain<Reshape>},
        {Builtin::SOFTMAX, &Importer::ImportSoftmax}};
    return handlers;
  }

  const tflite::OperatorCode& CodeEntry(const tflite::OperatorTable& op) const {
    return *Entry(model_.codes(), op.code_index(), "operator code");
  }

  tflite::Builtin CodeOf(const tflite::OperatorTable& op) const {
    return std::max(CodeEntry(op).code(), static_cast<tflite::Builtin>(CodeEntry(op).short_code()));
  }

  std::string NameOf(const tflite::OperatorTable& op) const {
    const tflite::Builtin code = CodeOf(op);
    if (code == tflite::Builtin::CUSTOM) return "custom " + Text(CodeEntry(op).custom_name());
    const std::string name = tflite::EnumNameBuiltin(code);
    return name.empty() ? fmt::format("builtin {}", static_cast<int>(code)) : name;
  }

  // All of them at once, so that the user learns the whole gap.
  void RefuseUnsupportedOperators() const {
    std::set<std::string> missing;
    for (size_t i = 0; i < Count(subgraph_.operators()); ++i) {
      const tflite::OperatorTable& op = *subgraph_.operators()->Get(i);
      if (!Handlers().contains(CodeOf(op))) missing.insert(NameOf(op));
    }
    if (missing.empty()) return;
    Fail(ErrorKind::kUnsupported, "unsupported operator{}: {}", missing.size() > 1 ? "s" : "",
         Join({missing.begin(), missing.end()}, ", "));
  }

  ByteView Contents(uint32_t buffer_index) const {
    if (buffer_index == 0) return {};
    const tflite::BufferTable& buffer = *Entry(model_.buffers(), buffer_index, "buffer");
    if (Count(buffer.data()) > 0) return {buffer.data()->data(), buffer.data()->size()};
    if (buffer.offset() <= 1) return {};
    Require(buffer.offset() <= file_.size() && buffer.size() <= file_.size() - buffer.offset(),
            "the file is truncated: buffer {} lies past its end", buffer_index);
    return file_.subspan(buffer.offset(), buffer.size());
  }

  // The graph's tensor for one of the file's, imported on first use.
  TensorId Use(int index) {
    if (const auto found = ids_.find(index); found != ids_.end()) return found->second;
    const tflite::TensorTable& table = *Entry(subgraph_.tensors(), index, "tensor");
    Tensor tensor{.name = Text(table.name()), .shape = Copy(table.shape())};
    if (tensor.name.empty()) tensor.name = fmt::format("tensor {}", index);
    tensor.type = ImportType(table.type(), tensor.name);
    const tflite::QuantizationTable* quantization = table.quantization();
    if (table.sparsity() != nullptr || table.is_variable() ||
        (quantization != nullptr && quantization->details_type() != 0)) {
      Fail(ErrorKind::kUnsupported, "'{}' is sparse, variable or quantised in blocks", tensor.name);
    }
    if (quantization != nullptr && Count(quantization->scale()) > 0) {
      tensor.quantization.scales = Copy(quantization->scale());
      for (const int64_t zero_point : Copy(quantization->zero_point())) {
        tensor.quantization.zero_points.push_back(
            std::clamp<int64_t>(zero_point, INT32_MIN, INT32_MAX));
      }
    }
    const ByteView contents = Contents(table.buffer());
    // Tensors can share a buffer, so a small file could otherwise ask for any amount of memory.
    imported_bytes_ += contents.size() + 8 * tensor.quantization.scales.size();
    Require(imported_bytes_ <= kMaxTensorBytes, "its constants are larger than the limit of {} MiB",
            kMaxTensorBytes >> 20);
    tensor.data.assign(contents.begin(), contents.end());
    Validate(tensor);
    return ids_[index] = graph_.Add(std::move(tensor));
  }

  // Works out the padding, and checks the file's output shape against it.
  void Pad(Window& window, tflite::PaddingType type, const Operator& op) const {
    const Shape& in = graph_.tensors[op.inputs[0]].shape;
    const Shape& out = graph_.tensors[op.output].shape;
    Require(in.size() == 4 && out.size() == 4, "its input and output need four dimensions");
    Require(type == tflite::PaddingType::SAME || type == tflite::PaddingType::VALID,
            "its padding is of unknown kind {}", static_cast<int>(type));
    Validate(window.y);
    Validate(window.x);
    const Padding padding = type == tflite::PaddingType::SAME ? Padding::kSame : Padding::kValid;
    const int height = ApplyPadding(padding, in[1], window.y);
    const int width = ApplyPadding(padding, in[2], window.x);
    Require(out[1] == height && out[2] == width, "its output is {}x{}, but its window gives {}x{}",
            out[1], out[2], height, width);
  }

  template <typename Options>
  Kind ImportConvolution(const tflite::OperatorTable& table, const Operator& op) {
    const Options& options = OptionsOf<Options>(table);
    const int weights_index = Entry(table.inputs(), 1, "input");
    Convolution conv{.weights = Use(weights_index),
                     .depthwise = std::is_same_v<Options, tflite::DepthwiseOptions>,
                     .activation = ImportActivation(options.activation())};
    if (Count(table.inputs()) > 2 && table.inputs()->Get(2) != -1) {
      conv.bias = Use(table.inputs()->Get(2));
    }
    const Tensor& weights = graph_.tensors[conv.weights];
    Require(weights.shape.size() == 4, "its weights need four dimensions");
    if (weights.quantization.scales.size() > 1) {
      const int axis = subgraph_.tensors()->Get(weights_index)->quantization()->axis();
      Require(axis == (conv.depthwise ? 3 : 0),
              "its weights have scales along axis {}, not for each output channel", axis);
    }
    conv.window = {{weights.shape[1], options.stride_y(), options.dilation_y()},
                   {weights.shape[2], options.stride_x(), options.dilation_x()}};
    Pad(conv.window, options.padding(), op);
    return conv;
  }

  Kind ImportPool(const tflite::OperatorTable& table, const Operator& op) {
    const auto& options = OptionsOf<tflite::PoolOptions>(table);
    AveragePool pool{
        {{options.kernel_y(), options.stride_y()}, {options.kernel_x(), options.stride_x()}},
        ImportActivation(options.activation())};
    Pad(pool.window, options.padding(), op);
    return pool;
  }

  Kind ImportSoftmax(const tflite::OperatorTable& table, const Operator& /*op*/) {
    return Softmax{OptionsOf<tflite::SoftmaxOptions>(table).beta()};
  }

  template <typename Plain>
  Kind ImportPlain(const tflite::OperatorTable& /*table*/, const Operator& /*op*/) {
    return Plain{};
  }

  ByteView file_;
  const tflite::Model& model_;
  const tflite::Subgraph& subgraph_;
  Graph graph_;
  std::map<int, TensorId> ids_;
  size_t imported_bytes_ = 0;
};

}  // namespace

Graph ImportTflite(ByteView file) {
  Require(file.size() >= 8 && tflite::ModelBufferHasIdentifier(file.data()),
          "not a TFLite model: it lacks the TFL3 mark");
  Require(file.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "the model is larger than 2 GiB");
  fb::Verifier verifier(file.data(), file.size());
  Require(tflite::VerifyModelBuffer(verifier), "the TFLite model is truncated or damaged");
  Graph graph = Importer(file).Run();
  Validate(graph);
  return graph;
}

}  // namespace rocket
