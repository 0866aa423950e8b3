// SPDX-License-Identifier: MIT
#include "userspace/runtime/session.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/cpu/layout.h"
#include "userspace/cpu/operators.h"

namespace rocket {

CompileOptions OptionsFor(const Device& device, CompileOptions options) {
  options.pooling &= device.info().completes_pooling;
  return options;
}

Session::Session(Device& device, Program program, std::optional<int> core)
    : device_(device),
      program_(std::move(program)),
      core_(core),
      host_tensors_(program_.tensors.size()) {
  if (core) device.RequireCore(*core);
  for (const BufferPlan& plan : program_.buffers) {
    const int index = static_cast<int>(buffers_.size());
    buffers_.push_back(device.CreateBuffer(plan.size));
    buffers_.back()->Write(0, plan.size, [&](ByteSpan bytes) {
      std::copy(plan.constants.begin(), plan.constants.end(), bytes.begin());
      for (const Fill& fill : program_.fills) {
        if (fill.start.buffer == index)
          std::fill_n(&bytes[fill.start.offset], fill.size, fill.value);
      }
    });
  }
  for (const Step& step : program_.steps) {
    if (const auto* npu = std::get_if<NpuStep>(&step)) jobs_.push_back(Link(*npu));
  }
}

// Writes the step's command buffer: addresses filled in, and each task linked to the next.
Job Session::Link(const NpuStep& step) {
  Job job{.chained = step.chained, .core = core_};
  size_t size = 0;
  for (const Task& task : step.tasks) {
    if (task.blocks & hw::kPoolingBlocks && !device_.info().completes_pooling) {
      Fail(ErrorKind::kUnsupported, "the driver of {} would time a pooling task out",
           device_.info().name);
    }
    const auto words = static_cast<uint32_t>(task.words.size() + hw::kTrailerWords);
    job.tasks.push_back({static_cast<uint32_t>(size), words});
    size += RoundUp(words * sizeof(uint64_t), hw::kTaskAlignment);
  }
  Buffer& commands = *buffers_.emplace_back(device_.CreateBuffer(size));
  for (hw::TaskLocation& task : job.tasks) task.address += commands.address();

  std::vector<uint64_t> words;
  for (size_t i = 0; i < step.tasks.size(); ++i) {
    const Task& task = step.tasks[i];
    const size_t first = words.size();
    words.insert(words.end(), task.words.begin(), task.words.end());
    for (const Task::Relocation& relocation : task.relocations) {
      auto command = hw::Command::FromWord(task.words[relocation.word]);
      command.value = buffers_[relocation.target.buffer]->address() + relocation.target.offset;
      words[first + relocation.word] = command.word();
    }
    const bool links = step.chained && i + 1 < job.tasks.size();
    const auto trailer =
        hw::Trailer(task.blocks, links ? std::optional(job.tasks[i + 1]) : std::nullopt);
    words.insert(words.end(), trailer.begin(), trailer.end());
    words.resize(RoundUp(words.size(), 2));
  }
  commands.CopyIn(ToBytes(words));

  job.reads.push_back(&commands);
  for (size_t i = 0; i < program_.buffers.size(); ++i) {
    (program_.buffers[i].constants.empty() ? job.writes : job.reads).push_back(buffers_[i].get());
  }
  device_.Register(job);
  return job;
}

std::vector<Bytes> Session::Run(const std::vector<Bytes>& inputs) {
  Require(inputs.size() == program_.inputs.size(), "the model takes {} input(s), not {}",
          program_.inputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& tensor = program_.tensors[program_.inputs[i]];
    Require(inputs[i].size() == tensor.bytes(), "input '{}' is {} {}, which is {} bytes, not {}",
            tensor.name, Name(tensor.type), Describe(tensor.shape), tensor.bytes(),
            inputs[i].size());
    host_tensors_[program_.inputs[i]] = inputs[i];
  }
  results_.clear();
  for (const Step& step : program_.steps) {
    std::visit([this](const auto& kind) { this->Execute(kind); }, step);
  }
  std::vector<Bytes> outputs;
  for (const TensorId id : program_.outputs) outputs.push_back(ToBytes(HostValue(id)));
  return outputs;
}

Bytes Session::ReadTensor(TensorId id) {
  Require(id >= 0 && static_cast<size_t>(id) < program_.tensors.size(), "there is no tensor {}",
          id);
  if (!program_.cubes.contains(id)) return ToBytes(HostValue(id));
  Bytes nhwc(program_.tensors[id].bytes());
  Unpack(id, nhwc);
  return nhwc;
}

ByteView Session::HostValue(TensorId id) const {
  const Bytes& constant = program_.tensors[id].data;
  return constant.empty() ? host_tensors_[id] : constant;
}

ByteSpan Session::HostStorage(TensorId id) {
  host_tensors_[id].resize(program_.tensors[id].bytes());
  return host_tensors_[id];
}

void Session::Unpack(TensorId id, ByteSpan nhwc) {
  const Tensor& tensor = program_.tensors[id];
  const Cube& cube = program_.cubes.at(id);
  buffers_[cube.start.buffer]->Read(
      cube.start.offset, cube.layout.Size(tensor.batch()),
      [&](ByteView bytes) { cpu::Unpack(tensor, bytes, cube.layout, nhwc); });
}

void Session::Execute(const NpuStep& /*step*/) {
  results_.push_back(device_.Run(jobs_[results_.size()]));
  if (results_.back().status != JobStatus::kDone) {
    Fail(ErrorKind::kDevice, "{}", Describe(results_.back()));
  }
}

void Session::Execute(const PackStep& step) {
  const Tensor& tensor = program_.tensors[step.tensor];
  const Cube& cube = program_.cubes.at(step.tensor);
  buffers_[cube.start.buffer]->Write(
      cube.start.offset, cube.layout.Size(tensor.batch()),
      [&](ByteSpan bytes) { cpu::Pack(tensor, HostValue(step.tensor), cube.layout, bytes); });
}

void Session::Execute(const UnpackStep& step) { Unpack(step.tensor, HostStorage(step.tensor)); }

void Session::Execute(const CpuStep& step) {
  cpu::Run(program_.tensors, step.op, HostValue(step.op.inputs[0]), HostStorage(step.op.output));
}

}  // namespace rocket
