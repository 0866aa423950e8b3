// SPDX-License-Identifier: MIT
#include "userspace/runtime/session.h"

#include <algorithm>
#include <utility>

#include "userspace/base/error.h"
#include "userspace/base/half.h"
#include "userspace/cpu/operators.h"
#include "userspace/npu/chips.h"
#include "userspace/program/host_memory.h"

namespace rocket {

Session::Session(Device& device, Program program, std::optional<int> core)
    : Session(std::make_shared<LoadedProgram>(device, std::move(program),
                                              LoadedProgram::HostCopy::kKeep),
              core) {}

Session::Session(std::shared_ptr<const LoadedProgram> loaded, std::optional<int> core,
                 const Session* lender, std::optional<FilledCube> filled)
    : loaded_(std::move(loaded)),
      core_(core),
      filled_(filled),
      matmul_ranges_(program_.matmuls.size()),
      host_plan_(PlanHostMemory(program_)),
      borrowed_(program_.tensors.size()),
      is_output_(program_.tensors.size()) {
  device_.RequireChip(*program_.chip);
  if (core) device_.RequireCore(*core);
  for (size_t i = 0; i < program_.buffers.size(); ++i) {
    Buffer* shared = loaded_->constants(i);
    if (shared == nullptr && lender != nullptr) shared = lender->buffers_.at(i);
    if (shared != nullptr && std::cmp_less(shared->size(), program_.buffers[i].size))
      Fail(ErrorKind::kInternal, "the buffer '{}' is too small to share", program_.buffers[i].name);
    buffers_.push_back(
        shared != nullptr ? shared : own_buffers_.emplace_back(loaded_->CreateBuffer(i)).get());
  }
  for (const auto& [id, cube] : program_.cubes)
    cube_ranges_[id] = cube.layout.RangesOf(program_.tensors[id]);
  for (const StagedMatmul& matmul : program_.matmuls) buffer(matmul.staged_left).KeepForInput();
  KeepInputBuffers();
  if (filled) buffers_[program_.cubes.at(filled->tensor).start.buffer] = filled->buffer;
  jobs_.emplace(*loaded_, buffers_, core_);
  for (const TensorId id : program_.outputs) is_output_[id] = true;
}

// This waits for the first run, since RunMatmul() needs none of it.
void Session::AllocateHostMemory() {
  if (!outputs_.empty()) return;
  host_storage_ = cpu::Scratch<uint8_t>(host_plan_.size);
  host_memory_ = ByteSpan(host_storage_.get(), host_plan_.size);
  std::ranges::fill(host_memory_, 0);
  for (const TensorId id : program_.outputs) outputs_.push_back(HostValue(id));
}

// Marks the buffers that the host writes and no task does, whose cache lines then stay valid.
void Session::KeepInputBuffers() {
  const TaskDecoder& decoder = DecoderFor(*program_.chip);
  std::vector<bool> written(buffers_.size());
  for (const Step& step : program_.steps) {
    const auto* npu = std::get_if<NpuStep>(&step);
    for (const Task& task : npu != nullptr ? std::span(npu->tasks) : std::span<const Task>()) {
      for (const auto& [word, target] : task.relocations) {
        if (decoder.IsOutputAddress(task.words[word])) written[target.buffer] = true;
      }
    }
  }
  for (const Step& step : program_.steps) {
    const auto* pack = std::get_if<PackStep>(&step);
    const int index = pack != nullptr ? program_.cubes.at(pack->tensor).start.buffer : -1;
    if (index >= 0 && !written[index]) buffers_[index]->KeepForInput();
  }
}

std::vector<Bytes> Session::Run(const std::vector<Bytes>& inputs) {
  const std::vector<ByteView> views(inputs.begin(), inputs.end());
  return Transformed(RunOnViews(views), ToBytes<ByteView>);
}

const std::vector<ByteView>& Session::RunOnViews(std::span<const ByteView> inputs) {
  Require(inputs.size() == program_.inputs.size(), "the model takes {} input(s), not {}",
          program_.inputs.size(), inputs.size());
  AllocateHostMemory();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorId id = program_.inputs[i];
    const Tensor& tensor = program_.tensors[id];
    if (inputs[i].size() != tensor.bytes()) {
      Fail(ErrorKind::kInput, "input '{}' is {} {}, which is {} bytes, not {}", tensor.name,
           Name(tensor.type), Describe(tensor.shape), tensor.bytes(), inputs[i].size());
    }
    if (program_.reuses_memory && !is_output_[id]) {
      borrowed_[id] = inputs[i];
    } else {
      CopyBytes(inputs[i], HostStorage(id).data());
    }
  }
  return RunSteps();
}

const std::vector<ByteView>& Session::RunOnFilledCube() {
  AllocateHostMemory();
  return RunSteps();
}

const std::vector<ByteView>& Session::RunSteps() {
  results_.clear();
  packed_.clear();
  overflowed_ = false;
  jobs_ahead_ = read_back_ = 0;
  for (const Step& step : program_.steps) {
    std::visit([this](const auto& kind) { this->Execute(kind); }, step);
  }
  return outputs_;
}

void Session::Read(std::span<const ByteView> inputs, std::map<TensorId, Bytes>& values) {
  if (std::ranges::any_of(values, [&](const auto& entry) { return !is_output_[entry.first]; })) {
    watched_ = &values;
    const std::unique_ptr<Session, void (*)(Session*)> stop(
        this, [](Session* self) { self->watched_ = nullptr; });
    RunOnViews(inputs);
  }
  for (auto& [id, bytes] : values) {
    if (is_output_[id]) bytes = ToBytes(HostValue(id));
    Require(bytes.size() == program_.tensors[id].bytes(), "'{}' never reaches the host",
            program_.tensors[id].name);
  }
}

void Session::RunMatmul(const cpu::Matrices& left, const RowScales& weight_scales,
                        const cpu::RowTaker& take) {
  StageLeft(0, left);
  results_.clear();
  jobs_->RunNext(results_);
  ReadSums(0, [&](const ReadView& sums) {
    cpu::Collect(program_.matmuls[0].layout, left_scales_, left.terms, weight_scales, sums, take);
  });
}

size_t Session::activation_bytes() const {
  size_t bytes = host_plan_.size;
  for (const auto& own : own_buffers_) bytes += own->size();
  return bytes;
}

Bytes Session::ReadTensor(TensorId id) {
  AllocateHostMemory();
  Require(id >= 0 && static_cast<size_t>(id) < program_.tensors.size(), "there is no tensor {}",
          id);
  const Tensor& tensor = program_.tensors[id];
  if (tensor.constant()) return ToBytes(tensor.data);
  if (program_.reuses_memory) {
    Require(is_output_[id], "the memory of '{}' is reused", tensor.name);
    return ToBytes(HostValue(id));
  }
  if (!program_.cubes.contains(id)) {
    Require(host_plan_.offsets[id] >= 0, "'{}' is never stored", tensor.name);
    return ToBytes(HostValue(id));
  }
  Bytes nhwc(tensor.bytes());
  Unpack(id, nhwc, false);
  return nhwc;
}

ByteView Session::HostValue(TensorId id) const {
  const Tensor& tensor = program_.tensors[id];
  if (tensor.constant()) return tensor.data;
  if (!borrowed_[id].empty()) return borrowed_[id];
  return host_memory_.subspan(host_plan_.offsets[id], tensor.bytes());
}

ByteSpan Session::HostStorage(TensorId id) {
  return host_memory_.subspan(host_plan_.offsets[id], program_.tensors[id].bytes());
}

void Session::Unpack(TensorId id, ByteSpan data, bool synced, bool planar) {
  const Cube& cube = program_.cubes.at(id);
  const auto unpack = [&](const ReadView& bytes) {
    const Tensor& tensor = program_.tensors[id];
    if (!IsFloat(tensor.type)) return cpu::Unpack(tensor, bytes, cube.layout, data);
    overflowed_ |= !cpu::UnpackHalves(tensor, bytes, cube.layout, planar, data);
  };
  Buffer& memory = buffer(cube.start);
  if (synced) return memory.ReadBack(cube.start.offset, cube_ranges_.at(id), unpack);
  memory.Read(cube.start.offset, cube_ranges_.at(id), unpack);
}

void Session::Execute(const NpuStep& /*step*/) {
  if (jobs_ahead_ == 0) jobs_ahead_ = jobs_->RunNext(results_);
  --jobs_ahead_;
  read_back_ = results_.back().read_back;
}

void Session::Execute(const PackStep& step) {
  if (filled_ && filled_->tensor == step.tensor) return;
  const Tensor& tensor = program_.tensors[step.tensor];
  const Cube& cube = program_.cubes.at(step.tensor);
  buffer(cube.start)
      .Overwrite(cube.start.offset, cube_ranges_.at(step.tensor), [&](const WriteView& bytes) {
        const ByteView data = HostValue(step.source());
        if (IsFloat(tensor.type)) {
          const bool planar = step.gathering && step.gathering->planar;
          packed_.push_back(
              {step.source(), cpu::PackHalves(tensor, data, planar, cube.layout, bytes)});
          overflowed_ |= !(packed_.back().range.peak() < kLargestHalf);
          return;
        }
        if (step.gathering && !cube.layout.interleaved) {
          return cpu::PackWindows(program_.tensors[step.source()], data, step.gathering->window,
                                  tensor, cube.layout, bytes);
        }
        cpu::Pack(program_.tensors[step.source()], data, cube.layout, bytes,
                  step.gathering && step.gathering->as_unsigned);
      });
}

void Session::Execute(const UnpackStep& step) {
  Unpack(step.tensor, HostStorage(step.destination()), read_back_ > 0, step.planar.has_value());
  read_back_ -= read_back_ > 0;
}

void Session::Execute(const CpuStep& step) {
  if (step.in_cubes) {
    std::vector<cpu::CubeInput> inputs;
    return RunInCubes(step.op, inputs);
  }
  const auto inputs = Transformed(step.op.inputs, [&](TensorId id) { return HostValue(id); });
  const auto outputs = Transformed(step.op.outputs, [&](TensorId id) { return HostStorage(id); });
  cpu::Run(program_.tensors, step.op, inputs, outputs, &packed_weights_,
           std::exchange(last_cpu_operator_, &step.op));
  if (watched_ == nullptr) return;
  for (auto& [id, bytes] : *watched_) {
    if (std::ranges::count(step.op.inputs, id) + std::ranges::count(step.op.outputs, id) > 0)
      bytes = ToBytes(HostValue(id));
  }
}

cpu::Matrices Session::LeftOf(const StagedMatmul& matmul) const {
  const Tensor& tensor = program_.tensors[matmul.left];
  return {tensor.type,
          HostValue(matmul.left),
          tensor.quantization,
          matmul.layout.shape.rows / matmul.left_terms,
          false,
          matmul.left_terms,
          matmul.rotated};
}

cpu::Matrices Session::RightOf(const StagedMatmul& matmul) const {
  const TensorId id = matmul.right ? *matmul.right : *matmul.weights;
  const Tensor& tensor = program_.tensors[id];
  return {tensor.type,         HostValue(id),
          tensor.quantization, matmul.layout.shape.columns / matmul.right_terms,
          !matmul.transposed,  matmul.right_terms};
}

// Lets `writer` stage so many rows of a product, whose sums are then the ones to read.
void Session::WriteRows(int index, int rows, FunctionRef<WriteView> writer) {
  const StagedMatmul& matmul = program_.matmuls.at(index);
  MatmulRanges& ranges = matmul_ranges_[index];
  if (rows != ranges.rows)
    ranges = {rows, matmul.layout.LeftRanges(0, rows), matmul.layout.ResultRanges(0, rows)};
  buffer(matmul.staged_left).Write(matmul.staged_left.offset, ranges.left, writer);
}

void Session::StageLeft(int index, const cpu::Matrices& left) {
  WriteRows(index, left.rows * left.terms, [&](const WriteView& view) {
    cpu::StageLeft(program_.matmuls[index].layout, left, view, left_scales_);
  });
}

void Session::StageSoftmax(int index) {
  const StagedMatmul& matmul = program_.matmuls[index];
  std::swap(score_scales_, left_scales_);
  ReadSums(index - 1, [&](const ReadView& sums) {
    const cpu::Scores scores{program_.matmuls[index - 1].layout, score_scales_, right_scales_, sums,
                             matmul.softmax_beta.value()};
    WriteRows(index, matmul.layout.shape.rows, [&](const WriteView& view) {
      cpu::StageSoftmax(scores, matmul.layout, view, left_scales_);
    });
  });
}

void Session::ReadSums(int index, FunctionRef<ReadView> reader) {
  const BufferRef sums = program_.matmuls[index].sums;
  buffer(sums).Read(sums.offset, matmul_ranges_[index].sums, reader);
}

void Session::Execute(const StageStep& step) {
  const StagedMatmul& matmul = program_.matmuls[step.matmul];
  const MatmulLayout& layout = matmul.layout;
  matmul.softmax_beta ? StageSoftmax(step.matmul) : StageLeft(step.matmul, LeftOf(matmul));
  if (!matmul.right) return;
  buffer(matmul.staged_right)
      .Write(matmul.staged_right.offset, layout.right_bytes(), [&](ByteSpan bytes) {
        cpu::StageRight(layout, RightOf(matmul), bytes, right_scales_);
      });
}

void Session::Execute(const CollectStep& step) {
  const StagedMatmul& matmul = program_.matmuls[step.matmul];
  std::optional<cpu::SplitOperands> split;
  if (matmul.split()) split.emplace(cpu::SplitOperands{LeftOf(matmul), RightOf(matmul)});
  ReadSums(step.matmul, [&](const ReadView& sums) {
    cpu::CollectInto(matmul.layout, left_scales_, matmul.left_terms,
                     matmul.right ? right_scales_ : matmul.right_scales, split, sums, matmul.biases,
                     matmul.activation, program_.tensors[matmul.output],
                     HostStorage(matmul.output));
  });
}

// A view lasts only for a call, so this recurses to open one of each input, and then of the output.
void Session::RunInCubes(const Operator& op, std::vector<cpu::CubeInput>& inputs) {
  const bool all_open = inputs.size() == op.inputs.size();
  const TensorId id = all_open ? op.output() : op.inputs[inputs.size()];
  const Cube& cube = program_.cubes.at(id);
  Buffer& memory = buffer(cube.start);
  if (all_open) {
    return memory.Write(cube.start.offset, cube_ranges_.at(id), [&](const WriteView& bytes) {
      cpu::RunInCubes(program_.tensors, op, inputs, bytes, cube.layout);
    });
  }
  memory.Read(cube.start.offset, cube_ranges_.at(id), [&](const ReadView& bytes) {
    inputs.push_back({bytes, cube.layout});
    RunInCubes(op, inputs);
  });
}

}  // namespace rocket
