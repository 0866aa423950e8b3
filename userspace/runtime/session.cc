// SPDX-License-Identifier: MIT
#include "userspace/runtime/session.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/cpu/operators.h"
#include "userspace/program/host_memory.h"

namespace rocket {

CompileOptions OptionsFor(const Device& device, CompileOptions options) {
  options.pooling &= device.info().completes_pooling;
  options.chain_tables &= !EnvironmentFlag("ROCKET_UNCHAINED_TABLES");
  return options;
}

Session::Session(Device& device, Program program, std::optional<int> core)
    : Session(std::make_shared<LoadedProgram>(device, std::move(program),
                                              LoadedProgram::HostCopy::kKeep),
              core) {}

Session::Session(std::shared_ptr<const LoadedProgram> loaded, std::optional<int> core)
    : loaded_(std::move(loaded)),
      core_(core),
      host_plan_(PlanHostMemory(program_)),
      host_memory_(host_plan_.size) {
  if (core) device_.RequireCore(*core);
  for (size_t i = 0; i < program_.buffers.size(); ++i) {
    Buffer* const shared = loaded_->constants(i);
    buffers_.push_back(
        shared != nullptr ? shared : own_buffers_.emplace_back(loaded_->CreateBuffer(i)).get());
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
  Buffer& commands = *own_buffers_.emplace_back(device_.CreateBuffer(size));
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
  for (size_t i = 0; i < buffers_.size(); ++i) {
    (loaded_->constants(i) == nullptr ? job.writes : job.reads).push_back(buffers_[i]);
  }
  device_.Register(job);
  return job;
}

std::vector<Bytes> Session::Run(const std::vector<Bytes>& inputs) {
  std::vector<Bytes> outputs;
  for (const ByteView output : RunOnViews(std::vector<ByteView>(inputs.begin(), inputs.end()))) {
    outputs.push_back(ToBytes(output));
  }
  return outputs;
}

std::vector<ByteView> Session::RunOnViews(std::span<const ByteView> inputs) {
  Require(inputs.size() == program_.inputs.size(), "the model takes {} input(s), not {}",
          program_.inputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& tensor = program_.tensors[program_.inputs[i]];
    Require(inputs[i].size() == tensor.bytes(), "input '{}' is {} {}, which is {} bytes, not {}",
            tensor.name, Name(tensor.type), Describe(tensor.shape), tensor.bytes(),
            inputs[i].size());
    std::copy(inputs[i].begin(), inputs[i].end(), HostStorage(program_.inputs[i]).begin());
  }
  results_.clear();
  for (const Step& step : program_.steps) {
    std::visit([this](const auto& kind) { this->Execute(kind); }, step);
  }
  std::vector<ByteView> outputs;
  outputs.reserve(program_.outputs.size());
  for (const TensorId id : program_.outputs) outputs.push_back(HostValue(id));
  return outputs;
}

Bytes Session::ReadTensor(TensorId id) {
  Require(id >= 0 && static_cast<size_t>(id) < program_.tensors.size(), "there is no tensor {}",
          id);
  const Tensor& tensor = program_.tensors[id];
  if (tensor.constant()) return tensor.data;
  if (program_.reuses_memory) {
    Require(std::count(program_.outputs.begin(), program_.outputs.end(), id) > 0,
            "the memory of '{}' is reused", tensor.name);
    return ToBytes(HostValue(id));
  }
  if (!program_.cubes.contains(id)) {
    Require(host_plan_.offsets[id] >= 0, "'{}' is never stored", tensor.name);
    return ToBytes(HostValue(id));
  }
  Bytes nhwc(tensor.bytes());
  Unpack(id, nhwc);
  return nhwc;
}

ByteView Session::HostValue(TensorId id) const {
  const Tensor& tensor = program_.tensors[id];
  if (tensor.constant()) return tensor.data;
  return ByteView(host_memory_).subspan(host_plan_.offsets[id], tensor.bytes());
}

ByteSpan Session::HostStorage(TensorId id) {
  return ByteSpan(host_memory_).subspan(host_plan_.offsets[id], program_.tensors[id].bytes());
}

void Session::Unpack(TensorId id, ByteSpan nhwc) {
  const Tensor& tensor = program_.tensors[id];
  const Cube& cube = program_.cubes.at(id);
  buffers_[cube.start.buffer]->Read(
      cube.start.offset, cube.layout.Extent(tensor),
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
      cube.start.offset, cube.layout.Extent(tensor),
      [&](ByteSpan bytes) { cpu::Pack(tensor, HostValue(step.tensor), cube.layout, bytes); });
}

void Session::Execute(const UnpackStep& step) { Unpack(step.tensor, HostStorage(step.tensor)); }

void Session::Execute(const CpuStep& step) {
  if (step.in_cubes) {
    std::vector<cpu::CubeInput> inputs;
    return RunInCubes(step.op, inputs);
  }
  std::vector<ByteView> inputs;
  inputs.reserve(step.op.inputs.size());
  for (const TensorId id : step.op.inputs) inputs.push_back(HostValue(id));
  cpu::Run(program_.tensors, step.op, inputs, HostStorage(step.op.output));
}

// Opens a view of each input that `inputs` still lacks, and then of the output.
void Session::RunInCubes(const Operator& op, std::vector<cpu::CubeInput>& inputs) {
  const bool all_open = inputs.size() == op.inputs.size();
  const TensorId id = all_open ? op.output : op.inputs[inputs.size()];
  const Cube& cube = program_.cubes.at(id);
  Buffer& buffer = *buffers_[cube.start.buffer];
  const size_t size = cube.layout.Extent(program_.tensors[id]);
  if (all_open) {
    return buffer.Write(cube.start.offset, size, [&](ByteSpan bytes) {
      cpu::RunInCubes(program_.tensors, op, inputs, bytes, cube.layout);
    });
  }
  buffer.Read(cube.start.offset, size, [&](ByteView bytes) {
    inputs.push_back({bytes, cube.layout});
    RunInCubes(op, inputs);
  });
}

}  // namespace rocket
