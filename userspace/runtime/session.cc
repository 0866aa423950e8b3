// SPDX-License-Identifier: MIT
#include "userspace/runtime/session.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/cpu/operators.h"
#include "userspace/npu/chips.h"
#include "userspace/program/host_memory.h"

namespace rocket {

Session::Session(Device& device, Program program, std::optional<int> core)
    : Session(std::make_shared<LoadedProgram>(device, std::move(program),
                                              LoadedProgram::HostCopy::kKeep),
              core) {}

Session::Session(std::shared_ptr<const LoadedProgram> loaded, std::optional<int> core)
    : loaded_(std::move(loaded)),
      core_(core),
      host_plan_(PlanHostMemory(program_)),
      host_memory_(host_plan_.size),
      borrowed_(program_.tensors.size()),
      is_output_(program_.tensors.size()) {
  if (core) device_.RequireCore(*core);
  for (size_t i = 0; i < program_.buffers.size(); ++i) {
    Buffer* const shared = loaded_->constants(i);
    buffers_.push_back(
        shared != nullptr ? shared : own_buffers_.emplace_back(loaded_->CreateBuffer(i)).get());
  }
  for (const auto& [id, cube] : program_.cubes)
    cube_ranges_[id] = cube.layout.RangesOf(program_.tensors[id]);
  for (const StagedMatmul& product : program_.matmuls) {
    buffers_[product.staged_left.buffer]->KeepForInput();
    sum_ranges_.push_back(product.layout.ResultRanges(0, product.layout.shape.rows));
  }
  KeepInputBuffers();
  jobs_.emplace(*loaded_, buffers_, core_);
  for (const TensorId id : program_.outputs) {
    is_output_[id] = true;
    outputs_.push_back(HostValue(id));
  }
}

// Those that no task writes.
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
    const int buffer = pack != nullptr ? program_.cubes.at(pack->tensor).start.buffer : -1;
    if (buffer >= 0 && !written[buffer]) buffers_[buffer]->KeepForInput();
  }
}

std::vector<Bytes> Session::Run(const std::vector<Bytes>& inputs) {
  std::vector<Bytes> outputs;
  for (const ByteView output : RunOnViews(std::vector<ByteView>(inputs.begin(), inputs.end()))) {
    outputs.push_back(ToBytes(output));
  }
  return outputs;
}

const std::vector<ByteView>& Session::RunOnViews(std::span<const ByteView> inputs) {
  Require(inputs.size() == program_.inputs.size(), "the model takes {} input(s), not {}",
          program_.inputs.size(), inputs.size());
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
      std::memcpy(HostStorage(id).data(), inputs[i].data(), tensor.bytes());
    }
  }
  results_.clear();
  jobs_ahead_ = read_back_ = 0;
  for (const Step& step : program_.steps) {
    std::visit([this](const auto& kind) { this->Execute(kind); }, step);
  }
  return outputs_;
}

Bytes Session::ReadTensor(TensorId id) {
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
  return ByteView(host_memory_).subspan(host_plan_.offsets[id], tensor.bytes());
}

ByteSpan Session::HostStorage(TensorId id) {
  return ByteSpan(host_memory_).subspan(host_plan_.offsets[id], program_.tensors[id].bytes());
}

void Session::Unpack(TensorId id, ByteSpan nhwc, bool synced) {
  const Cube& cube = program_.cubes.at(id);
  const auto unpack = [&](const ReadView& bytes) {
    cpu::Unpack(program_.tensors[id], bytes, cube.layout, nhwc);
  };
  Buffer& buffer = *buffers_[cube.start.buffer];
  if (synced) return buffer.ReadBack(cube.start.offset, cube_ranges_.at(id), unpack);
  buffer.Read(cube.start.offset, cube_ranges_.at(id), unpack);
}

void Session::Execute(const NpuStep& /*step*/) {
  if (jobs_ahead_ == 0) jobs_ahead_ = jobs_->RunNext(results_);
  --jobs_ahead_;
  read_back_ = results_.back().read_back;
}

void Session::Execute(const PackStep& step) {
  const Tensor& tensor = program_.tensors[step.tensor];
  const Cube& cube = program_.cubes.at(step.tensor);
  buffers_[cube.start.buffer]->Overwrite(
      cube.start.offset, cube_ranges_.at(step.tensor), [&](const WriteView& bytes) {
        const ByteView data = HostValue(step.source());
        if (step.gathering && !cube.layout.interleaved) {
          return cpu::PackWindows(program_.tensors[step.source()], data, step.gathering->window,
                                  tensor, cube.layout, bytes);
        }
        cpu::Pack(program_.tensors[step.source()], data, cube.layout, bytes,
                  step.gathering && step.gathering->as_unsigned);
      });
}

void Session::Execute(const UnpackStep& step) {
  Unpack(step.tensor, HostStorage(step.tensor), read_back_ > 0);
  read_back_ -= read_back_ > 0;
}

void Session::Execute(const CpuStep& step) {
  if (step.in_cubes) {
    std::vector<cpu::CubeInput> inputs;
    return RunInCubes(step.op, inputs);
  }
  std::vector<ByteView> inputs;
  inputs.reserve(step.op.inputs.size());
  for (const TensorId id : step.op.inputs) inputs.push_back(HostValue(id));
  std::vector<ByteSpan> outputs;
  outputs.reserve(step.op.outputs.size());
  for (const TensorId id : step.op.outputs) outputs.push_back(HostStorage(id));
  cpu::Run(program_.tensors, step.op, inputs, outputs);
}

cpu::Matrices Session::LeftOf(const StagedMatmul& product) const {
  const Tensor& tensor = program_.tensors[product.left];
  return {tensor.type,
          HostValue(product.left),
          tensor.quantization,
          product.layout.shape.rows / product.left_terms,
          false,
          product.left_terms};
}

cpu::Matrices Session::RightOf(const StagedMatmul& product) const {
  const TensorId id = product.right ? *product.right : *product.weights;
  const Tensor& tensor = program_.tensors[id];
  return {tensor.type,         HostValue(id),
          tensor.quantization, product.layout.shape.columns / product.right_terms,
          !product.transposed, product.right_terms};
}

void Session::Execute(const StageStep& step) {
  const StagedMatmul& product = program_.matmuls[step.matmul];
  const MatmulLayout& layout = product.layout;
  buffers_[product.staged_left.buffer]->Write(
      product.staged_left.offset, layout.left_bytes(),
      [&](ByteSpan bytes) { cpu::StageLeft(layout, LeftOf(product), bytes, left_scales_); });
  if (!product.right) return;
  buffers_[product.staged_right.buffer]->Write(
      product.staged_right.offset, layout.right_bytes(),
      [&](ByteSpan bytes) { cpu::StageRight(layout, RightOf(product), bytes, right_scales_); });
}

void Session::Execute(const CollectStep& step) {
  const StagedMatmul& product = program_.matmuls[step.matmul];
  std::optional<cpu::SplitOperands> split;
  if (product.split()) split.emplace(cpu::SplitOperands{LeftOf(product), RightOf(product)});
  buffers_[product.sums.buffer]->Read(
      product.sums.offset, sum_ranges_[step.matmul], [&](const ReadView& sums) {
        cpu::CollectInto(product.layout, left_scales_,
                         product.right ? right_scales_ : product.right_scales, split, sums,
                         product.biases, product.activation, program_.tensors[product.output],
                         HostStorage(product.output));
      });
}

// Opens a view of each input that `inputs` still lacks, and then of the output.
void Session::RunInCubes(const Operator& op, std::vector<cpu::CubeInput>& inputs) {
  const bool all_open = inputs.size() == op.inputs.size();
  const TensorId id = all_open ? op.output() : op.inputs[inputs.size()];
  const Cube& cube = program_.cubes.at(id);
  Buffer& buffer = *buffers_[cube.start.buffer];
  if (all_open) {
    return buffer.Write(cube.start.offset, cube_ranges_.at(id), [&](const WriteView& bytes) {
      cpu::RunInCubes(program_.tensors, op, inputs, bytes, cube.layout);
    });
  }
  buffer.Read(cube.start.offset, cube_ranges_.at(id), [&](const ReadView& bytes) {
    inputs.push_back({bytes, cube.layout});
    RunInCubes(op, inputs);
  });
}

}  // namespace rocket
