// SPDX-License-Identifier: MIT
#include "userspace/frontends/rknn/host.h"

#include <algorithm>
#include <numeric>

#include "userspace/base/half.h"
#include "userspace/base/json.h"
#include "userspace/frontends/onnx/signatures.h"
#include "userspace/ir/validate.h"

namespace rocket::rknn {
namespace {

using onnx::ChannelsLast;
using onnx::PlainOrder;
using onnx::Value;

// Later opsets only add forms, which the handlers recognise by their inputs.
constexpr int kOpset = 13;

std::string OnnxType(const Node& node) {
  return node.type == "exSoftmax13" ? "Softmax" : node.type;
}

// An operator's attributes have ONNX's names, and are stored as BSON.
Json ParseAttributes(ByteView bson) {
  // The parser recurses for each level, and a level takes at least seven bytes.
  constexpr size_t kMaxBytes = 8192;
  Require(bson.size() <= kMaxBytes, "its attributes are past the limit of {} bytes", kMaxBytes);
  Json all =
      bson.empty() ? Json::object() : Json::from_bson(bson.begin(), bson.end(), false, false);
  Require(all.is_object(), "its attributes are damaged");
  return all;
}

// The result points into `all`.
std::map<std::string_view, onnx::Attribute> ForOnnx(const Json& all) {
  std::map<std::string_view, onnx::Attribute> attributes;
  for (const auto& [name, entry] : all.get_ref<const Json::object_t&>()) {
    Require(entry.contains("value"), "its attribute {} has no value", ImportName(name));
    const Json& value = entry["value"];
    onnx::Attribute& attribute = attributes[name];
    // A single value counts as a list of one.
    for (const Json& one : value) {
      if (one.is_string()) attribute.text = one.get_ref<const std::string&>();
      if (one.is_number_integer()) attribute.integers.push_back(one);
      if (one.is_number()) attribute.floats.push_back(one);
    }
  }
  return attributes;
}

DataType TypeOf(const Entry& entry) {
  // The host holds fp16 as float32, and a boolean as a byte.
  constexpr std::pair<Type, DataType> kTypes[] = {
      {Type::kFloat32, DataType::kFloat32}, {Type::kFloat16, DataType::kFloat32},
      {Type::kUint8, DataType::kUint8},     {Type::kBool, DataType::kUint8},
      {Type::kInt8, DataType::kInt8},       {Type::kInt32, DataType::kInt32},
      {Type::kInt64, DataType::kInt64}};
  for (const auto& [stored, type] : kTypes) {
    if (stored == entry.type) return type;
  }
  Fail(ErrorKind::kUnsupported, "'{}' has the type {}, which the CPU's steps do not take",
       entry.name, static_cast<int>(entry.type));
}

bool IsReal(const Tensor& tensor) {
  return tensor.type == DataType::kFloat32 || tensor.quantised();
}

void RequirePlain(const Entry& entry) {
  if (entry.layout == Layout::kPlain || entry.layout == Layout::kUnstated) return;
  Fail(ErrorKind::kUnsupported, "the CPU would need '{}', whose layout {} is not known", entry.name,
       static_cast<int>(entry.layout));
}

Value Constant(const Entry& entry) {
  RequirePlain(entry);
  Tensor tensor = TensorOf(entry, PlainOrder(entry.shape.size()));
  const bool halves = entry.type == Type::kFloat16;
  Require(entry.data.size() >= tensor.bytes() / (halves ? 2 : 1), "'{}' has too few bytes",
          entry.name);
  tensor.data = halves ? Bytes(tensor.bytes()) : ToBytes(entry.data.first(tensor.bytes()));
  for (size_t i = 0; halves && i < tensor.bytes(); i += 4)
    Store(tensor.data.Edit(), i, FromHalf(Load<uint16_t>(entry.data, i / 2)));
  const bool real = IsReal(tensor);
  Value value = onnx::ConstantValue(std::move(tensor));
  value.real = real;
  return value;
}

// Returns the order of the tensor's axes in the NPU's memory.
onnx::Order StoredOrder(const Entry& entry) {
  return (entry.layout == Layout::kCube ? ChannelsLast : PlainOrder)(entry.shape.size());
}

}  // namespace

Tensor TensorOf(const Entry& entry, const onnx::Order& order) {
  Tensor tensor{entry.name, TypeOf(entry), onnx::Arranged(entry.shape, order)};
  if (IsEightBit(tensor.type)) tensor.quantization = entry.quantization;
  Validate(tensor);
  Require(!tensor.empty(), "'{}' is empty", entry.name);
  if (tensor.quantization.scales.size() > 1)
    Fail(ErrorKind::kUnsupported, "'{}' has several scales", entry.name);
  return tensor;
}

onnx::Order InputOrder(const Entry& entry) {
  return (entry.shape.size() == 4 ? ChannelsLast : PlainOrder)(entry.shape.size());
}

Host::Host(const File& file, size_t file_bytes, Program& program)
    : file_(file),
      program_(program),
      context_{Builder(file_bytes), onnx::TensorReader(context_.builder, no_file_), kOpset} {}

bool Host::CanRun(const Node& node) { return onnx::AllHandlers().contains(OnnxType(node)); }

void Host::Flush() {
  const std::vector<Operator>& operators = context_.builder.graph().operators;
  while (flushed_ < operators.size()) program_.steps.emplace_back(CpuStep{operators[flushed_++]});
}

void Host::Append(Step step) {
  Flush();
  program_.steps.push_back(std::move(step));
}

void Host::Finish() {
  Flush();
  program_.tensors = std::move(context_.builder.graph().tensors);
}

TensorId Host::Describe(int index) {
  const Entry& entry = file_.tensors[index];
  const bool quantised = entry.type == Type::kInt8 && entry.quantization.scales.size() == 1;
  return context_.builder.Add({entry.name, quantised ? DataType::kInt8 : DataType::kFloat32,
                               entry.shape, quantised ? entry.quantization : Quantization()});
}

std::pair<Tensor, Cube> Host::CubeOf(int index) const {
  const Entry& entry = file_.tensors[index];
  if (entry.type != Type::kInt8 && entry.type != Type::kFloat16) {
    Fail(ErrorKind::kUnsupported,
         "'{}' passes between the CPU and the NPU, and is neither int8 nor fp16", entry.name);
  }
  const int element = entry.type == Type::kFloat16 ? 2 : 1;
  const Tensor values = TensorOf(entry, StoredOrder(entry));
  Tensor bytes{entry.name, DataType::kInt8, {}, values.quantization};
  Cube cube{{0, entry.offset}, {1, 0, true}, true};
  if (entry.layout != Layout::kCube) {
    RequirePlain(entry);
    bytes.shape = {1, 1, static_cast<int>(values.elements() * element), 1};
  } else {
    Shape nchw = entry.shape;
    nchw.resize(std::max<size_t>(nchw.size(), 4), 1);
    const Shape& stored = entry.stored_shape;
    cube.layout.interleaved = stored.size() == 5 && stored[4] != kAtomBytes / element;
    if (stored.size() != 5 || nchw.size() != 4 || stored[0] != nchw[0] || stored[2] != nchw[2] ||
        stored[3] < nchw[3] || stored[1] < 1 ||
        (cube.layout.interleaved && (stored[1] != 1 || stored[4] != nchw[1] || nchw[1] > 4))) {
      Fail(ErrorKind::kUnsupported, "'{}' of {} is stored as {}, which is no known form",
           entry.name, rocket::Describe(entry.shape), rocket::Describe(stored));
    }
    // The rows of an image are filled up to a whole atom of each channel.
    const int pitch =
        cube.layout.interleaved ? ToSize(RoundUp(stored[3], kAtomBytes / element)) : stored[3];
    bytes.shape = {stored[0], stored[2], pitch, nchw[1] * element};
    cube.layout.groups = stored[1];
  }
  Validate(bytes);
  const auto told = strides_.find(index);
  const bool rounded = told != strides_.end() && told->second == RoundUp(bytes.pixels(), 4);
  cube.layout.group_stride = cube.layout.interleaved
                                 ? DivideUp(bytes.pixels() * bytes.channels(), kAtomBytes)
                                 : RoundUp(bytes.pixels(), rounded ? 4 : 1);
  Require(1.0 * bytes.batch() * cube.layout.groups * cube.layout.group_stride < 0x1p40 &&
              cube.layout.RangesOf(bytes).back().end() <= static_cast<size_t>(entry.size),
          "'{}' does not fit its {} bytes", entry.name, entry.size);
  return {bytes, cube};
}

Value Host::Unpack(int index) {
  const Entry& entry = file_.tensors[index];
  Builder& builder = context_.builder;
  const onnx::Order order = StoredOrder(entry);
  const Tensor wanted = TensorOf(entry, order);
  auto [bytes, cube] = CubeOf(index);
  TensorId id = builder.Add(bytes);
  program_.cubes[id] = cube;
  Append(UnpackStep{id});
  const size_t element = entry.type == Type::kFloat16 ? 2 : 1;
  if (bytes.elements() > wanted.elements() * element) {
    bytes.shape[2] = wanted.elements() * element / (bytes.elements() / bytes.width());
    id = builder.Append(WholeOf(bytes.shape), {id}, bytes);
  }
  id = element == 2 ? builder.Append(Float16Bytes{}, {id}, wanted)
                    : builder.Reshaped(id, wanted.shape);
  return {id, nullptr, order, IsReal(wanted)};
}

// `bytes` are in the stored order, with rows as wide as the source model's.
void Host::PackBytes(int index, TensorId bytes) {
  Builder& builder = context_.builder;
  auto [stored, cube] = CubeOf(index);
  Shape narrow = stored.shape;
  narrow[2] = builder[bytes].elements() / (stored.elements() / stored.width());
  // A tensor has one cube, and the same value may be wanted in several places.
  if (program_.cubes.contains(bytes))
    bytes = builder.Append(Reshape{}, {bytes}, builder[bytes].Like());
  bytes = builder.Reshaped(bytes, narrow);
  stored.quantization = builder[bytes].quantization;
  if (narrow != stored.shape)
    bytes = builder.Append(Pad{Shape(4, 0), Shape(4, 1)}, {bytes}, stored);
  program_.cubes[bytes] = cube;
  Append(PackStep{bytes});
  on_npu_.insert(index);
}

TensorId Host::Stored(int index, const Value& value, const onnx::Order& order) {
  const Tensor wanted = TensorOf(file_.tensors[index], order);
  const TensorId id = call_.InOrder(value, order);
  if (SameEncoding(context_.builder[id], wanted)) return id;
  return context_.builder.Append(value.real && IsReal(wanted) ? Operator::Kind(Convert{}) : Cast{},
                                 {id}, wanted);
}

void Host::Pack(int index) {
  if (!file_.read_by_npu.contains(index) || on_npu_.contains(index)) return;
  const Entry& entry = file_.tensors[index];
  CubeOf(index);
  TensorId id = Stored(index, values_.at(index), StoredOrder(entry));
  if (entry.type == Type::kFloat16) {
    id = context_.builder.Append(
        Float16Bytes{}, {id},
        {entry.name, DataType::kInt8, {2 * static_cast<int>(context_.builder[id].elements())}});
  }
  PackBytes(index, id);
}

void Host::Forget(int index) {
  values_.erase(index);
  on_npu_.insert(index);
}

Value Host::ValueOf(int index) {
  const Entry& entry = file_.tensors[index];
  if (!entry.variable) return context_.builder.Spend(2 * entry.data.size()), Constant(entry);
  if (const auto found = values_.find(index); found != values_.end()) return found->second;
  Require(on_npu_.contains(index), "'{}' is read before it is written", entry.name);
  return values_[index] = Unpack(index);
}

Value Host::Normalised(const Value& given, const Normalisation& normalisation) {
  const Shape shape = call_.ShapeOf(given);
  const size_t channels = shape.size() < 2 ? 1 : shape[1];
  Require(normalisation.means.size() >= channels, "an input of {} channels has {} means", channels,
          normalisation.means.size());
  const auto by_channel = [&](const std::vector<float>& values) {
    Tensor tensor{"normalisation",
                  DataType::kFloat32,
                  Shape(std::max<size_t>(shape.size(), 2) - 1, 1),
                  {},
                  ToBytes(std::vector(values.begin(), values.begin() + channels))};
    tensor.shape[0] = channels;
    return onnx::ConstantValue(std::move(tensor));
  };
  const Value centred =
      Combine(call_, Binary::Function::kSubtract, given, by_channel(normalisation.means));
  Value value =
      Combine(call_, Binary::Function::kDivide, centred, by_channel(normalisation.deviations));
  value.exclusive = false;
  return value;
}

// If all channels are treated alike, one table takes pixels to int8.
std::optional<TensorId> Host::NormalisedByTable(int index, TensorId pixels,
                                                const Normalisation& normalisation) {
  const Tensor stored = TensorOf(file_.tensors[index], InputOrder(file_.tensors[index]));
  const auto varies = [](const std::vector<float>& values) {
    return std::ranges::min(values) != std::ranges::max(values);
  };
  if (!IsEightBit(context_.builder[pixels].type) || !stored.quantised() ||
      varies(normalisation.means) || varies(normalisation.deviations))
    return std::nullopt;
  Lookup lookup{Bytes(256)};
  for (int pixel = 0; pixel < 256; ++pixel)
    StoreReal(stored, lookup.table, pixel,
              (pixel - normalisation.means[0]) / normalisation.deviations[0]);
  return context_.builder.Append(lookup, {pixels}, stored);
}

void Host::AddInput(int index, const Normalisation& normalisation, bool converted) {
  const Entry& entry = file_.tensors[index];
  Require(entry.variable && !values_.contains(index), "'{}' cannot be an input", entry.name);
  const int rank = entry.shape.size();
  const onnx::Order order = InputOrder(entry);
  Tensor port = TensorOf(entry, order);
  const bool normalises = !normalisation.means.empty() && IsReal(port);
  const bool image = rank == 4 && port.channels() <= 4;
  Require(!converted || (image && port.type == DataType::kInt8 && port.quantised() &&
                         entry.layout == Layout::kCube),
          "'{}' is read as an image, but is none", entry.name);
  if (normalises) {
    port.type = image ? DataType::kUint8 : DataType::kFloat32;
    port.quantization = image ? Quantization{{1}, {0}} : Quantization();
  } else if (converted) {
    port.type = DataType::kUint8;
    port.quantization.zero_points = {port.quantization.zero_point() + 128};
  }
  const TensorId id = program_.inputs.emplace_back(context_.builder.Add(port));
  const Value given{id, nullptr, order, IsReal(port)};
  const auto reads = [&](const Node& node) {
    return !node.on_npu && std::ranges::count(node.inputs, index) > 0;
  };
  const bool needed = !converted || std::ranges::any_of(file_.nodes, reads);
  const auto looked_up =
      normalises && needed ? NormalisedByTable(index, id, normalisation) : std::nullopt;
  values_[index] = looked_up              ? Value{*looked_up, nullptr, order, true}
                   : normalises && needed ? Normalised(given, normalisation)
                                          : given;
  if (!converted) return;
  // The image converter needs the unsigned bytes as they are, but packing would make them signed.
  // An identity table relabels them as int8 first.
  Lookup same{Bytes(256)};
  std::iota(same.table.begin(), same.table.end(), 0);
  PackBytes(index, context_.builder.Append(same, {id}, {entry.name, DataType::kInt8, port.shape}));
}

void Host::Run(const Node& node) {
  if (node.has_older_attributes && node.type != "Reshape") {
    Fail(ErrorKind::kUnsupported,
         "its attributes are in an older compiler's form, which is not known; compile the model "
         "again, or give its source");
  }
  const Json attributes = ParseAttributes(node.attributes);
  onnx::Node source{OnnxType(node), node.name, {}, {}, ForOnnx(attributes)};
  for (const int index : node.outputs) source.outputs.emplace_back(file_.tensors[index].name);
  std::vector<std::optional<Value>> inputs;
  for (const int index : node.inputs) {
    // What only the NPU's form of the operator needs comes last, and starts with the scratch.
    if (file_.tensors[index].scratch) break;
    inputs.push_back(index == 0 ? std::nullopt : std::optional(ValueOf(index)));
    if (source.type != node.type) break;
  }
  onnx::Call call(context_, source, std::move(inputs));
  if (node.type == "Reshape") {
    call.Return(call.Reshaped(call.In(0), file_.tensors[node.outputs[0]].shape));
  } else {
    if (source.type == node.type) onnx::RefuseUnsupportedAttributes(source);
    onnx::AllHandlers().find(source.type)->second.run(call);
  }
  Require(call.results().size() >= node.outputs.size(), "it has too many outputs");
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const int index = node.outputs[i];
    const Entry& entry = file_.tensors[index];
    const Value& result = call.results()[i];
    Require(call.ShapeOf(result) == entry.shape, "it gives {}, and '{}' is {}",
            rocket::Describe(call.ShapeOf(result)), entry.name, rocket::Describe(entry.shape));
    const TensorId id = Stored(index, result, result.order);
    values_[index] = {id, nullptr, result.order, IsReal(context_.builder[id])};
    on_npu_.erase(index);
  }
  Flush();
}

void Host::AddOutput(int index) {
  const Entry& entry = file_.tensors[index];
  Builder& builder = context_.builder;
  const onnx::Order order = PlainOrder(entry.shape.size());
  TensorId id = Stored(index, ValueOf(index), order);
  if (std::ranges::count(program_.inputs, id) + std::ranges::count(program_.outputs, id) > 0) {
    id = builder.Append(Reshape{}, {id}, builder[id].Like());
  }
  builder.graph().tensors[id].name = entry.name;
  program_.outputs.push_back(id);
}

}  // namespace rocket::rknn
