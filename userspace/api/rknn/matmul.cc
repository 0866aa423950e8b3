// SPDX-License-Identifier: MIT
#include "userspace/api/rknn/matmul.h"

#include "userspace/api/rknn/port.h"
#include "userspace/base/digest.h"
#include "userspace/base/usage.h"
#include "userspace/cpu/operands.h"

namespace rocket::rknn_api {
namespace {

constexpr const char* kOperandNames[] = {"A", "B", "C"};

// A program may make hundreds of products, so they share open files.
std::shared_ptr<InheritedDevice> SharedNpu(int domain, int file) {
  static std::mutex mutex;
  static auto* const open = new std::map<std::pair<int, int>, std::weak_ptr<InheritedDevice>>;
  const std::lock_guard lock(mutex);
  std::shared_ptr<InheritedDevice> device = (*open)[{domain, file}].lock();
  if (!device) (*open)[{domain, file}] = device = std::make_shared<InheritedDevice>(OpenNpu());
  return device;
}

template <typename T>
ByteSpan BytesIn(std::vector<T>& values) {
  return {reinterpret_cast<uint8_t*>(values.data()), values.size() * sizeof(T)};
}

}  // namespace

OperandTypes TypesOf(const rknn_matmul_info& info) {
  using enum DataType;
  switch (NumberIn(info.type)) {
    case RKNN_FLOAT16_MM_FLOAT16_TO_FLOAT32:
      return {kFloat16, kFloat16, kFloat32};
    case RKNN_FLOAT16_MM_FLOAT16_TO_FLOAT16:
      return {kFloat16, kFloat16, kFloat16};
    case RKNN_FLOAT16_MM_INT8_TO_FLOAT32:
      return {kFloat16, kInt8, kFloat32};
    case RKNN_FLOAT16_MM_INT8_TO_FLOAT16:
      return {kFloat16, kInt8, kFloat16};
    case RKNN_INT8_MM_INT8_TO_INT32:
      return {kInt8, kInt8, kInt32};
    case RKNN_INT8_MM_INT8_TO_INT8:
      return {kInt8, kInt8, kInt8};
    case RKNN_INT8_MM_INT8_TO_FLOAT32:
      return {kInt8, kInt8, kFloat32};
    default:
      Fail(ErrorKind::kUnsupported,
           "the matmul type {} is not supported; for int4, the order of a byte's halves is not "
           "known",
           NumberIn(info.type));
  }
}

NativeLayout::NativeLayout(DataType type, int depth, int columns)
    : block(kRun / SizeOf(type)), depth_(depth) {
  // Open programs cut a longer K into several products, so its layout is not known.
  constexpr int kMostDepth = 8192;
  Require(
      depth > 0 && depth <= kMostDepth && depth % kRun == 0 && columns > 0 && columns % block == 0,
      "a native B needs a K of up to {} that is a multiple of {}, and an N that is a multiple of "
      "{}; it has {} and {}",
      kMostDepth, kRun, block, depth, columns);
}

Matmul::Matmul(const rknn_matmul_info& info, std::vector<rknn_matmul_shape> shapes, Handle handle)
    : types_(TypesOf(info)),
      layout_(info.B_layout),
      domain_(info.iommu_domain_id),
      handle_(handle),
      shapes_(std::move(shapes)),
      shape_(shapes_.at(0)),
      device_(SharedNpu(domain_, 0)),
      choice_(device_->Get().info(), RKNN_NPU_CORE_AUTO, handle) {
  Require(info.AC_layout == RKNN_MM_LAYOUT_NORM,
          "only row-major A and C are supported, since their native layout is not known");
  Require(layout_ >= 0 && layout_ <= RKNN_MM_LAYOUT_TP_NORM, "there is no layout {}", layout_);
  Require(info.B_quant_type >= 0 && info.B_quant_type <= RKNN_QUANT_TYPE_PER_CHANNEL_ASYM,
          "scales for groups are not supported, since their order is not known");
  for (const rknn_matmul_shape& shape : shapes_) Operands(shape);
  Engine();
  if (Usage* const usage = SharedUsage()) ++usage->contexts;
}

rknn_matmul_io_attr Matmul::Operands(const rknn_matmul_shape& shape) const {
  const auto [rows, depth, columns] = shape;
  Require(std::min({rows, depth, columns}) > 0,
          "M, K and N are {}, {} and {}, but must be positive", rows, depth, columns);
  Shape weights = layout_ == RKNN_MM_LAYOUT_TP_NORM ? Shape{columns, depth} : Shape{depth, columns};
  if (layout_ == RKNN_MM_LAYOUT_NATIVE) {
    const int block = NativeLayout(types_[kB], depth, columns).block;
    weights = {columns / block, depth / NativeLayout::kRun, block, NativeLayout::kRun};
  }
  const auto describe = [&](Operand operand, const Shape& sizes) {
    Require(ElementCount(sizes) <= UINT32_MAX / SizeOf(types_[operand]),
            "{} is too large for the API, whose sizes have 32 bits", kOperandNames[operand]);
    rknn_matmul_tensor_attr result{
        .n_dims = static_cast<uint32_t>(sizes.size()),
        .size = static_cast<uint32_t>(ElementCount(sizes) * SizeOf(types_[operand])),
        .type = NumberOf(types_[operand])};
    SetText(result.name, kOperandNames[operand]);
    std::ranges::copy(sizes, result.dims);
    return result;
  };
  return {describe(kA, {rows, depth}), describe(kB, weights), describe(kC, {rows, columns})};
}

Matmul::Operand Matmul::Named(std::string_view name) {
  const auto* const found = std::ranges::find(kOperandNames, name);
  Require(found != std::end(kOperandNames), "there is no operand '{}'; they are A, B and C", name);
  return static_cast<Operand>(found - kOperandNames);
}

size_t Matmul::BytesOf(Operand operand) const {
  const rknn_matmul_io_attr all = Operands(shape_);
  return (operand == kA ? all.A : operand == kB ? all.B : all.C).size;
}

const Memory& Matmul::MemoryOf(Operand operand) const {
  Require(memories_[operand] != nullptr, "{} is not bound to memory", kOperandNames[operand]);
  memories_[operand]->RequireRoom(BytesOf(operand), kOperandNames[operand]);
  return *memories_[operand];
}

// One engine serves all the shapes that have the same K and N.
MatmulEngine& Matmul::Engine() {
  if (engine_) return engine_->Get();
  int rows = 0;
  for (const auto& [m, k, n] : shapes_)
    rows = k == shape_.K && n == shape_.N ? std::max(rows, m) : rows;
  weights_.reset();
  device_ = SharedNpu(domain_, choice_.file);
  const Precision precision = types_[kA] == DataType::kInt8 ? Precision::kInt8 : Precision::kFp16;
  return engine_
      .emplace(
          std::make_unique<MatmulEngine>(device_->Get(), precision,
                                         MatmulShape{1, rows, shape_.K, shape_.N}, 0, choice_.core),
          "matmul")
      .Get();
}

void Matmul::SetShape(const rknn_matmul_shape& shape) {
  const auto same = [&](const rknn_matmul_shape& one) {
    return one.M == shape.M && one.K == shape.K && one.N == shape.N;
  };
  Require(std::ranges::any_of(shapes_, same), "it was not made for M, K and N of {}, {} and {}",
          shape.M, shape.K, shape.N);
  if (shape.K != shape_.K || shape.N != shape_.N) {
    engine_.reset();
    memories_[kB].reset();
  }
  shape_ = shape;
}

void Matmul::SetCoreMask(uint32_t mask) {
  const CoreChoice choice(device_->Get().info(), mask, handle_);
  if (choice.core != choice_.core || choice.file != choice_.file) engine_.reset();
  choice_ = choice;
}

void Matmul::SetQuantization(std::string_view name, Quantization quantization) {
  const Operand operand = Named(name);
  Require(types_[operand] == DataType::kInt8, "{} is {}, and takes no scale", name,
          Name(types_[operand]));
  Require(quantization.scales.size() == 1 || operand == kB, "{} takes one scale, not {}", name,
          quantization.scales.size());
  Require(operand == kC ? quantization.zero_points.size() <= 1
                        : std::ranges::all_of(quantization.zero_points, std::logical_not()),
          "only one zero point, that of C, is supported");
  Require(std::ranges::all_of(quantization.scales,
                              [&](float scale) {
                                return operand == kC ? std::isnormal(scale) : std::isfinite(scale);
                              }) &&
              quantization.zero_point() >= INT8_MIN && quantization.zero_point() <= INT8_MAX,
          "a scale or the zero point of {} is out of range", name);
  quantizations_[operand] = std::move(quantization);
}

void Matmul::Bind(std::string_view name, std::shared_ptr<Memory> memory) {
  const Operand operand = Named(name);
  if (operand == kC) memory->RequireWritable();
  // With several shapes, a program may bind before it sets the one that it means.
  if (shapes_.size() == 1) memory->RequireRoom(BytesOf(operand), kOperandNames[operand]);
  memories_[operand] = std::move(memory);
  if (operand == kB && layout_ != RKNN_MM_LAYOUT_NATIVE) LoadWeights();
}

void Matmul::LoadWeights() {
  MatmulEngine& engine = Engine();
  const DataType type = types_[kB];
  MemoryOf(kB).Read([&](ByteView bytes) {
    bytes = bytes.first(BytesOf(kB));
    const std::string digest = Digest().Add(AsText(bytes)).Text();
    if (digest == weights_) return;
    Bytes by_column, floats;
    if (layout_ == RKNN_MM_LAYOUT_NATIVE) {
      const NativeLayout native(type, shape_.K, shape_.N);
      for (int n = 0; n < shape_.N; ++n) {
        for (int k = 0; k < shape_.K; k += NativeLayout::kRun) {
          const ByteView run =
              bytes.subspan(native.IndexOf(k, n) * SizeOf(type), NativeLayout::kRun * SizeOf(type));
          by_column.insert(by_column.end(), run.begin(), run.end());
        }
      }
      bytes = by_column;
    }
    const DataType staged = types_[kA] == DataType::kInt8 ? type : DataType::kFloat32;
    if (staged != type) {
      floats.resize(bytes.size() / SizeOf(type) * sizeof(float));
      cpu::ConvertElements({"B", type}, bytes, {"B", staged}, floats);
      bytes = floats;
    }
    weights_.reset();
    engine.SetWeights(staged, bytes, layout_ == RKNN_MM_LAYOUT_NORM);
    weights_ = digest;
  });
}

// The engine takes A as `type`, which is In, and gives sums that have yet to be scaled.
template <typename In, typename Sum>
void Matmul::Multiply(DataType type) {
  const size_t rows = shape_.M, columns = shape_.N;
  const Quantization& by_column = quantizations_[kB];
  Require(by_column.scales.size() <= 1 || by_column.scales.size() == columns,
          "B has {} columns, but {} scales", columns, by_column.scales.size());
  std::vector<In> left(rows * shape_.K);
  MemoryOf(kA).Read([&](ByteView bytes) {
    cpu::ConvertElements({"A", types_[kA]}, bytes.first(BytesOf(kA)), {"A", type}, BytesIn(left));
  });
  std::vector<Sum> sums(rows * columns);
  Engine().Run(rows, std::span<const In>(left), std::span(sums));
  MemoryOf(kC).Write([&](ByteSpan bytes) {
    if (types_[kC] == DataType::kInt32) return void(CopyBytes(BytesIn(sums), bytes.data()));
    std::vector<float> reals(sums.size());
    for (size_t row = 0; row < sums.size(); row += columns) {
      for (size_t n = 0; n < columns; ++n)
        reals[row + n] = sums[row + n] * quantizations_[kA].scale() * by_column.scale(n);
    }
    cpu::ConvertElements({"C", DataType::kFloat32}, BytesIn(reals),
                         {"C", types_[kC], {}, quantizations_[kC]}, bytes.first(BytesOf(kC)));
  });
}

void Matmul::Run() {
  Engine();
  if (layout_ == RKNN_MM_LAYOUT_NATIVE || !weights_) LoadWeights();
  if (types_[kA] == DataType::kInt8) {
    Multiply<int8_t, int32_t>(DataType::kInt8);
  } else {
    Multiply<float, float>(DataType::kFloat32);
  }
  if (Usage* const usage = SharedUsage()) {
    ++usage->runs;
    usage->npu_macs += uint64_t{1} * shape_.M * shape_.K * shape_.N;
  }
}

}  // namespace rocket::rknn_api
