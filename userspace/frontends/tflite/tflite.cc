// SPDX-License-Identifier: MIT
#include "userspace/frontends/tflite/tflite.h"

#include <algorithm>
#include <map>
#include <set>

#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/frontends/tflite/node.h"
#include "userspace/ir/validate.h"

namespace rocket {
namespace {

namespace fb = flatbuffers;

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

Shape ShortList(const fb::Vector<int32_t>* list) {
  Require(Count(list) <= kMaxRank, "a shape has more than {} dimensions", kMaxRank);
  return Copy(list);
}

std::string Text(const fb::String* text) {
  return text == nullptr ? "" : ImportName(text->string_view());
}

// Takes whichever of the common fields `table` has.
template <typename Table>
void ReadFields(const Table* table, TfliteOptions& options) {
  if (table == nullptr) return;
  if constexpr (requires { table->padding(); }) {
    const int padding = static_cast<int>(table->padding());
    Require(padding == 0 || padding == 1, "its padding is of unknown kind {}", padding);
    options.padding = padding == 0 ? Padding::kSame : Padding::kValid;
    options.window.y.stride = table->stride_y();
    options.window.x.stride = table->stride_x();
  }
  if constexpr (requires { table->dilation_y(); }) {
    options.window.y.dilation = table->dilation_y();
    options.window.x.dilation = table->dilation_x();
  }
  if constexpr (requires { table->activation(); }) {
    options.activation = ImportActivation(static_cast<int>(table->activation()));
  }
  if constexpr (requires { table->align_corners(); }) {
    options.align_corners = table->align_corners();
    options.half_pixel = table->half_pixel();
  }
  if constexpr (requires { table->axis(); }) options.axis = table->axis();
  if constexpr (requires { table->block_size(); }) options.block_size = table->block_size();
  if constexpr (requires { table->keeps_dimensions(); })
    options.keeps_dimensions = table->keeps_dimensions();
}

template <typename... Tables>
TfliteOptions CommonOptions(const tflite::OperatorTable& op) {
  TfliteOptions options;
  (ReadFields(op.options_as<Tables>(), options), ...);
  return options;
}

TfliteOptions OptionsOf(const tflite::OperatorTable& op, tflite::Builtin code) {
  using namespace tflite;  // NOLINT(google-build-using-namespace)
  const std::set<Builtin> need_them = {Builtin::CONV_2D,        Builtin::DEPTHWISE_CONV_2D,
                                       Builtin::TRANSPOSE_CONV, Builtin::AVERAGE_POOL_2D,
                                       Builtin::MAX_POOL_2D,    Builtin::SOFTMAX};
  Require(op.options() != nullptr || !need_them.contains(code), "its options are missing");
  TfliteOptions options =
      CommonOptions<ConvOptions, DepthwiseOptions, PoolOptions, DenseOptions, JoinOptions,
                    AddOptions, SubtractOptions, MultiplyOptions, DivideOptions, BilinearOptions,
                    NearestOptions, TransposedOptions, GatherOptions, PackOptions, UnpackOptions,
                    ToDepthOptions, ToSpaceOptions, ReduceOptions>(op);
  if (const auto* pool = op.options_as<PoolOptions>()) {
    options.window.y.kernel = pool->kernel_y();
    options.window.x.kernel = pool->kernel_x();
  } else if (const auto* strided = op.options_as<StridedOptions>()) {
    options.begin_mask = strided->begin_mask();
    options.end_mask = strided->end_mask();
    options.shrink_mask = strided->shrink_mask();
    if (strided->ellipsis_mask() != 0) options.unsupported = "ellipsis_mask";
    if (strided->new_axis_mask() != 0) options.unsupported = "new_axis_mask";
    if (strided->offset()) options.unsupported = "offset";
  } else if (const auto* dense = op.options_as<DenseOptions>()) {
    if (dense->weights_format() != 0) options.unsupported = "weights_format";
    if (Count(dense->quant_spec()) > 0) options.unsupported = "quant_spec";
  } else if (const auto* gather = op.options_as<GatherOptions>()) {
    if (gather->batch_dimensions() != 0) options.unsupported = "batch_dims";
  } else if (const auto* reshape = op.options_as<ReshapeOptions>()) {
    options.sizes = ShortList(reshape->shape());
  } else if (const auto* squeeze = op.options_as<SqueezeOptions>()) {
    options.sizes = ShortList(squeeze->axes());
  } else if (const auto* softmax = op.options_as<SoftmaxOptions>()) {
    options.factor = softmax->beta();
  } else if (const auto* leaky = op.options_as<LeakyOptions>()) {
    options.factor = leaky->slope();
  } else if (const auto* gelu = op.options_as<GeluOptions>()) {
    options.approximate = gelu->approximate();
  } else if (const auto* product = op.options_as<ProductOptions>()) {
    options.flip_left = product->flip_left();
    options.flip_right = product->flip_right();
  }
  return options;
}

class Importer {
 public:
  explicit Importer(const SharedBytes& file)
      : file_(file),
        model_(*tflite::GetModel(file.data())),
        subgraph_(*Entry(model_.subgraphs(), 0, "subgraph")),
        builder_(file.size()) {}

  Graph Run(const ImportOptions& options) && {
    Require(model_.version() == 3, "its format version is {}, not 3", model_.version());
    RefuseUnsupportedOperators();
    AddInputs(options);
    for (size_t i = 0; i < Count(subgraph_.operators()); ++i) {
      const tflite::OperatorTable& op = *subgraph_.operators()->Get(i);
      TfliteNode node = Identify(i);
      WithContext(ContextOf(i, node), [&] { Import(op, node); });
    }
    for (const int index : Copy(subgraph_.outputs())) {
      const bool half = Table(index).type() == tflite::TensorType::FLOAT16;
      builder_.graph().outputs.push_back(half ? Converted(Use(index), DataType::kFloat16)
                                              : Use(index));
    }
    return builder_.Finish();
  }

 private:
  static std::string ContextOf(size_t index, const TfliteNode& node) {
    return fmt::format("operator {} ({})", index, NameOf(node));
  }

  // Reads everything about a node except its tensors.
  TfliteNode Identify(size_t index) const {
    const tflite::OperatorTable& op = *subgraph_.operators()->Get(index);
    const tflite::OperatorCode& entry = *Entry(model_.codes(), op.code_index(), "operator code");
    TfliteNode node{std::max(entry.code(), static_cast<tflite::Builtin>(entry.short_code())),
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

  // An input keeps the file's shape, unless another is given that its signature allows.
  void AddInputs(const ImportOptions& options) {
    Graph& graph = builder_.graph();
    const std::vector<int> indices = Copy(subgraph_.inputs());
    for (const int index : indices) {
      std::vector<Dimension>& sizes =
          graph.declared.emplace_back(Declare(Describe(index))).shape.value();
      const Shape signature = ShortList(Table(index).shape_signature());
      for (size_t axis = 0; axis < std::min(sizes.size(), signature.size()); ++axis)
        sizes[axis].open = signature[axis] <= 0;
    }
    const std::vector<Shape> shapes = options.Resolve(graph.declared);
    for (size_t i = 0; i < indices.size(); ++i) {
      Tensor input = Describe(indices[i]);
      input.shape = shapes[i];
      const TensorId id = graph.inputs.emplace_back(builder_.Add(input));
      Bind(indices[i], input.type == DataType::kFloat16 ? Converted(id, DataType::kFloat32) : id);
    }
  }

  // Only the inputs and outputs stay float16. Between them, its values are held as float32.
  TensorId Converted(TensorId id, DataType type) {
    return builder_.Append(Convert{}, {id}, {builder_[id].name, type, builder_[id].shape});
  }

  void Import(const tflite::OperatorTable& op, TfliteNode& node) {
    builder_.Spend(8 * Count(op.inputs()) + Count(op.custom_options()));
    if (const auto* custom = op.custom_options())
      node.custom_options = {custom->data(), custom->size()};
    for (const int index : Copy(op.inputs())) {
      node.inputs.push_back(index == -1 ? TfliteNode::kLeftOut : Use(index));
      const auto* quantization = index == -1 ? nullptr : Table(index).quantization();
      node.scale_axes.push_back(quantization == nullptr ? 0 : quantization->axis());
    }
    for (const int index : Copy(op.outputs())) node.outputs.push_back(Describe(index));
    const std::vector<TensorId> results = Append(builder_, node);
    for (size_t i = 0; i < results.size(); ++i) Bind(op.outputs()->Get(i), results[i]);
  }

  const tflite::TensorTable& Table(int index) const {
    return *Entry(subgraph_.tensors(), index, "tensor");
  }

  ByteView Contents(uint32_t buffer_index) const {
    if (buffer_index == 0) return {};
    const tflite::BufferTable& buffer = *Entry(model_.buffers(), buffer_index, "buffer");
    if (Count(buffer.data()) > 0) return {buffer.data()->data(), buffer.data()->size()};
    if (buffer.offset() <= 1) return {};
    Require(buffer.offset() <= file_.size() && buffer.size() <= file_.size() - buffer.offset(),
            "the file is truncated: buffer {} lies past its end", buffer_index);
    return ByteView(file_).subspan(buffer.offset(), buffer.size());
  }

  TensorId Bind(int index, TensorId id) {
    Require(ids_.emplace(index, id).second, "'{}' is written twice", Text(Table(index).name()));
    return id;
  }

  // Returns the graph's tensor for one of the file's. A constant is imported on first use.
  TensorId Use(int index) {
    if (const auto found = ids_.find(index); found != ids_.end()) return found->second;
    Tensor tensor = Describe(index);
    Require(tensor.constant(), "'{}' is read before it is written, or in a cycle", tensor.name);
    if (tensor.type == DataType::kFloat16) tensor = Dequantised(tensor, 0);
    return Bind(index, builder_.Add(std::move(tensor)));
  }

  Tensor Describe(int index) {
    const tflite::TensorTable& table = Table(index);
    const ByteView contents = Contents(table.buffer());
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
    // Tensors can share a buffer, so a small file could otherwise ask for any amount of memory.
    builder_.Spend(
        sizeof(tensor) + contents.size() + 4 * tensor.shape.size() +
        4 * (tensor.quantization.scales.size() + tensor.quantization.zero_points.size()));
    tensor.data = file_.Share(contents);
    return tensor;
  }

  const SharedBytes& file_;
  const tflite::Model& model_;
  const tflite::Subgraph& subgraph_;
  Builder builder_;
  std::map<int, TensorId> ids_;
};

}  // namespace

Graph ImportTflite(const SharedBytes& file, const ImportOptions& options) {
  Require(file.size() >= 8 && tflite::ModelBufferHasIdentifier(file.data()),
          "not a TFLite model: it lacks the TFL3 mark");
  // A FlatBuffer ends within 2 GiB. A larger file has its weights after that.
  fb::Verifier verifier(file.data(),
                        std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  Require(tflite::VerifyModelBuffer(verifier), "the TFLite model is truncated or damaged");
  return Importer(file).Run(options);
}

}  // namespace rocket
