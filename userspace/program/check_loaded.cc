// SPDX-License-Identifier: MIT
#include "userspace/program/check_loaded.h"

#include <algorithm>
#include <tuple>

#include "userspace/base/error.h"
#include "userspace/ir/validate.h"
#include "userspace/program/host_memory.h"
#include "userspace/program/verify.h"

namespace rocket {
namespace {

// A Program that is compiled with OutputForm::kFloor has this hazard on purpose.
constexpr int kFloorHazard = 16;

class Checker {
 public:
  explicit Checker(const Program& program) : program_(program) {}

  std::vector<std::string> Run(DecoderLookup decoders) {
    for (const Tensor& tensor : program_.tensors) Validate(tensor);
    Require(!program_.outputs.empty(), "it has no output");
    for (const TensorId id : program_.inputs) RequireOneScale(id);
    for (const TensorId id : program_.outputs) RequireOneScale(id);
    for (const Placement& placement : program_.placements) Find(placement.output);
    CheckBuffers();
    for (const auto& [id, cube] : program_.cubes) CheckCube(Find(id), cube);
    for (const StagedMatmul& product : program_.matmuls) CheckMatmul(product);
    for (size_t i = 0; i < program_.steps.size(); ++i) {
      WithContext(fmt::format("step {}", i), [&] {
        std::visit([this](const auto& step) { this->Check(step); }, program_.steps[i]);
      });
    }
    PlanHostMemory(program_);
    WithContext("its source", [&] { CheckSource(); });
    Require(!program_.foreign || program_.cores != Cores::kFrames,
            "foreign tasks cannot be moved between the cores");
    if (program_.foreign) return VerifyForeign(program_, decoders);
    std::vector<std::string> warnings;
    for (const Finding& finding : Examine(program_, decoders)) {
      const bool suspect = finding.kind == Finding::Kind::kSuspect;
      Require(suspect || finding.hazard == kFloorHazard, "it is unsound: {}", finding.message);
      if (suspect) warnings.push_back(finding.message + "; compile the model again");
    }
    return warnings;
  }

 private:
  const Tensor& Find(TensorId id) const {
    Require(id >= 0 && id < std::ssize(program_.tensors), "there is no tensor {}", id);
    return program_.tensors[id];
  }

  void RequireOneScale(TensorId id) const {
    Require(Find(id).quantization.scales.size() <= 1, "'{}' has several scales", Find(id).name);
  }

  void CheckSource() const {
    const auto& [source, placements] = std::tie(program_.source, program_.placements);
    if (source.empty()) return;
    Validate(Graph{program_.tensors, source, program_.inputs, program_.outputs});
    Require(std::ranges::equal(source, placements, {}, &Operator::output, &Placement::output),
            "its operators are not those that were placed");
  }

  void CheckBuffers() const {
    int64_t total = 0;
    for (const BufferPlan& buffer : program_.buffers) {
      total += buffer.size;
      Require(total <= kMaxProgramBytes, "it needs more than the limit of {} MiB",
              kMaxProgramBytes >> 20);
      Require(buffer.size > 0 &&
                  (buffer.constants.empty() || std::ssize(buffer.constants) == buffer.size),
              "the buffer '{}' has the wrong size", buffer.name);
    }
    int64_t filled = 0;
    for (const Fill& fill : program_.fills) {
      Require((filled += fill.size) <= total, "it fills more than it has");
    }
  }

  void CheckCube(const Tensor& tensor, const Cube& cube) const {
    const CubeLayout& layout = cube.layout;
    const bool fits = layout.group_stride * kAtomBytes >= layout.PlaneBytes(tensor) &&
                      (!layout.interleaved || tensor.channels() <= 8);
    Require((IsEightBit(tensor.type) || tensor.type == DataType::kFloat32) && !tensor.empty() &&
                fits && layout.groups >= Groups(tensor) &&
                1.0 * tensor.batch() * layout.groups * layout.group_stride * kAtomBytes <=
                    kMaxProgramBytes,
            "the cube of '{}' does not fit it", tensor.name);
    WithContext("a cube", [&] { RequireActivations(cube.start, tensor); });
  }

  void CheckMatmul(const StagedMatmul& product) const {
    const MatmulLayout& layout = product.layout;
    layout.Validate(*program_.chip, kMaxProgramBytes);
    const auto [batch, staged_rows, depth, staged_columns] = layout.shape;
    const auto divides = [&](int terms, int size) {
      return terms == 1 || (terms == 2 && size % 2 == 0 &&
                            (layout.precision == Precision::kFp16 || product.rotated));
    };
    Require(!product.rotated ||
                (layout.precision == Precision::kInt8 && !product.right &&
                 product.right_terms == 1 && Find(product.left).type == DataType::kFloat32),
            "only a product of floats and of int8 weights can be rotated");
    Require(
        divides(product.left_terms, staged_rows) && divides(product.right_terms, staged_columns),
        "a product has the wrong number of terms");
    const int rows = staged_rows / product.left_terms,
              columns = staged_columns / product.right_terms;
    const auto fits = [&, batch = batch](TensorId id, size_t height, size_t width) {
      const Tensor& tensor = Find(id);
      const size_t scales = tensor.quantization.scales.size();
      if (id != product.weights || scales != width) RequireOneScale(id);
      return (tensor.type == DataType::kFloat32 || tensor.quantised()) &&
             tensor.elements() == batch * height * width;
    };
    Require(
        layout.precision != Precision::kInt4 && fits(product.left, rows, depth) &&
            fits(product.output, rows, columns) &&
            (product.right ? fits(*product.right, depth, columns)
                           : std::ssize(product.right_scales) == layout.parts() * staged_columns) &&
            product.weights.has_value() == (product.split() && !product.right) &&
            (!product.weights ||
             (fits(*product.weights, depth, columns) && Find(*product.weights).constant())) &&
            (product.biases.empty() || std::ssize(product.biases) == columns),
        "the product that writes '{}' does not fit its tensors", Find(product.output).name);
    RequireActivations(product.staged_left, Find(product.left));
    if (product.right) RequireActivations(product.staged_right, Find(*product.right));
  }

  void RequireActivations(BufferRef at, const Tensor& tensor) const {
    Require(at.buffer >= 0 && at.buffer < std::ssize(program_.buffers) &&
                program_.buffers[at.buffer].constants.empty(),
            "'{}' is in no buffer of activations", tensor.name);
  }

  void Check(const StageStep& step) {
    Require(step.matmul >= 0 && step.matmul < std::ssize(program_.matmuls),
            "there is no product {}", step.matmul);
    if (const StagedMatmul& product = program_.matmuls[step.matmul]; product.softmax_beta) {
      Require(step.matmul > 0 && staged_ == step.matmul - 1,
              "product {} does not follow its scores", step.matmul);
      const StagedMatmul& scores = program_.matmuls[step.matmul - 1];
      const auto plain = [](const StagedMatmul& one) {
        return one.layout.precision == Precision::kFp16 && one.right && !one.split() &&
               one.biases.empty();
      };
      const MatmulShape &first = scores.layout.shape, &second = product.layout.shape;
      Require(plain(scores) && plain(product) && first.batch == second.batch &&
                  first.rows == second.rows && first.columns == second.depth,
              "product {} does not fit its scores", step.matmul);
    }
    staged_ = step.matmul;
  }

  void Check(const CollectStep& step) const {
    Require(staged_ == step.matmul, "product {} is not staged", step.matmul);
  }

  const Cube& CubeOf(TensorId id) const {
    Require(program_.cubes.contains(id), "tensor {} has no cube", id);
    return program_.cubes.at(id);
  }

  void Check(const PackStep& step) const {
    const Cube& cube = CubeOf(step.tensor);
    if (!step.gathering) return;
    const Tensor &from = Find(step.source()), &to = Find(step.tensor);
    if (step.gathering->planar) return RequirePlanes(from, to);
    const auto& [y, x] = step.gathering->window;
    const auto fits = [](const WindowAxis& axis, int inputs, int outputs) {
      return axis.kernel >= 1 && axis.kernel <= 1024 && axis.stride >= 1 && axis.dilation == 1 &&
             axis.Touches(inputs, outputs);
    };
    const bool floats = from.type == DataType::kFloat32 && cube.layout.interleaved;
    Require((floats ? to.type == from.type : IsEightBit(from.type) && IsEightBit(to.type)) &&
                !from.empty() && from.rank() == 4 && to.rank() == 4 && from.batch() == to.batch() &&
                fits(y, from.height(), to.height()) && fits(x, from.width(), to.width()) &&
                to.channels() == int64_t{y.kernel} * x.kernel * from.channels() &&
                (!cube.layout.interleaved || from.shape == to.shape),
            "'{}' cannot be gathered from '{}'", to.name, from.name);
  }

  void Check(const UnpackStep& step) const {
    Require(!CubeOf(step.tensor).layout.interleaved || !IsFloat(Find(step.tensor).type),
            "a packed image cannot be read back");
    if (step.planar) RequirePlanes(Find(*step.planar), Find(step.tensor));
  }

  static void RequirePlanes(const Tensor& planes, const Tensor& pixels) {
    Require(planes.type == DataType::kFloat32 && pixels.type == planes.type &&
                planes.elements() == pixels.elements(),
            "'{}' does not hold the planes of '{}'", planes.name, pixels.name);
  }

  void Check(const NpuStep& step) {
    Require(!step.tasks.empty(), "it has no task");
    for (const Task& task : step.tasks) {
      Require(!task.op || (*task.op >= 0 && *task.op < std::ssize(program_.placements)),
              "a task is of no operator");
    }
    tasks_ += step.tasks.size();
    Require(tasks_ <= kMaxProgramTasks, "there are more than the limit of {} tasks",
            kMaxProgramTasks);
  }

  void Check(const CpuStep& step) const {
    Validate(program_.tensors, step.op);
    if (!step.in_cubes) return;
    const auto plain = [&](TensorId id) { return !CubeOf(id).layout.interleaved; };
    Require(WorksInCubes(program_.tensors, step.op) && plain(step.op.output()) &&
                std::ranges::all_of(step.op.inputs, plain),
            "its operator cannot work in cubes");
  }

  const Program& program_;
  size_t tasks_ = 0;
  std::optional<int> staged_;
};

}  // namespace

void CheckLoaded(Program& program, DecoderLookup decoders) {
  program.warnings = Checker(program).Run(decoders);
}

}  // namespace rocket
