// SPDX-License-Identifier: MIT
#include "userspace/runtime/direct_input.h"

#include <algorithm>
#include <numeric>

#include "userspace/npu/chips.h"
#include "userspace/program/verify.h"
#include "userspace/runtime/first_use.h"

namespace rocket {
namespace {

void RequireDirect(bool ok, const char* why_not) {
  if (!ok) Fail(ErrorKind::kUnsupported, "{}", why_not);
}

bool RunsOnNpu(const Step& step) {
  const auto* job = std::get_if<NpuStep>(&step);
  return job != nullptr && !job->emulated;
}

// Returns the step that packs the Program's input as an image, if nothing else reads that input.
const PackStep& ImageStep(const Program& program) {
  RequireDirect(program.inputs.size() == 1, "the model has several inputs");
  const TensorId input = program.inputs[0];
  RequireDirect(IsEightBit(program.tensors[input].type), "the input is not of eight bits");
  RequireDirect(program.source.empty(), "its layers in fp16 are checked against the CPU");
  RequireDirect(!program.foreign, "the tasks are another compiler's");
  const PackStep* image = nullptr;
  ptrdiff_t readers = std::ranges::count(program.outputs, input);
  for (const StagedMatmul& matmul : program.matmuls)
    readers += matmul.left == input || matmul.right == input;
  for (const Step& step : program.steps) {
    const auto* pack = std::get_if<PackStep>(&step);
    if (pack != nullptr && pack->source() == input) {
      image = pack;
      ++readers;
    }
    if (const auto* cpu = std::get_if<CpuStep>(&step))
      readers += std::ranges::count(cpu->op.inputs, input);
    RequireDirect(RunsOnNpu(step) || !std::holds_alternative<NpuStep>(step),
                  "the CPU stands in for a job that fails on this board");
  }
  RequireDirect(image != nullptr && program.cubes.at(image->tensor).layout.interleaved,
                "the first layer does not read a packed image");
  RequireDirect(readers == 1, "more than the first layer reads the input");
  const BufferRef start = program.cubes.at(image->tensor).start;
  const auto in_same_buffer = [&](const auto& cube) {
    return cube.second.start.buffer == start.buffer;
  };
  RequireDirect(start.offset == 0 && std::ranges::count_if(program.cubes, in_same_buffer) == 1,
                "the input shares its memory");
  return *image;
}

int BufferOfPort(const Program& program, TensorId id) { return program.cubes.at(id).start.buffer; }

// Returns a checked Program whose one step copies rows between buffers of these sizes.
Program CheckedRowCopy(Device& device, const StridedRows& rows, bool flips, const Buffer& from,
                       const Buffer& to) {
  // Tasks write their rows a multiple of four atoms apart. For other widths, they take every second
  // or fourth row, and are repeated for those between.
  const int64_t passes = 4 / std::gcd(rows.row_bytes / kAtomBytes, 4);
  RequireDirect(rows.rows % passes == 0, "the NPU cannot rearrange this count of rows");
  Program program = CheckedProgram(device, [&](FormSet dropped) {
    return CompileRowCopy({rows.rows / passes, rows.row_bytes, passes * rows.stride},
                          passes * rows.row_bytes, flips,
                          OptionsFor(device).Forbid(dropped).target);
  });
  RequireDirect(program.steps.size() == 3 && RunsOnNpu(program.steps[1]),
                "this NPU cannot rearrange its rows");
  const int input = BufferOfPort(program, program.inputs[0]);
  const int output = BufferOfPort(program, program.outputs[0]);
  std::vector<Task>& tasks = std::get<NpuStep>(program.steps[1]).tasks;
  for (size_t i = 0, more = (passes - 1) * tasks.size(); i < more; ++i) {
    Task next = tasks[i];
    for (auto& [word, target] : next.relocations) {
      if (target.buffer == input) target.offset += rows.stride;
      if (target.buffer == output) target.offset += rows.row_bytes;
    }
    tasks.push_back(std::move(next));
  }
  program.buffers[input] = {.size = static_cast<int64_t>(from.size()), .written_outside = true};
  program.buffers[output].size = to.size();
  program.fills.clear();
  std::erase_if(program.steps, std::not_fn(RunsOnNpu));
  // A cube's last group counts with its whole stride, but a frame's last row need not have one.
  Program tasks_alone = program;
  tasks_alone.cubes.clear();
  Verify(tasks_alone, DecoderFor);
  return program;
}

std::vector<Buffer*> RowCopyBuffers(const LoadedProgram& loaded, Buffer& from, Buffer& to) {
  const Program& program = loaded.program();
  std::vector<Buffer*> buffers(program.buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) buffers[i] = loaded.constants(i);
  buffers[BufferOfPort(program, program.inputs[0])] = &from;
  buffers[BufferOfPort(program, program.outputs[0])] = &to;
  RequireDirect(std::ranges::count(buffers, nullptr) == 0, "its rows take more than one pass");
  return buffers;
}

}  // namespace

DirectInput::RowCopy::RowCopy(Device& device, Program program, Buffer& from, Buffer& to,
                              std::optional<int> core)
    : loaded(device, std::move(program)),
      buffers(RowCopyBuffers(loaded, from, to)),
      job(loaded, buffers, core) {}

DirectInput::DirectInput(const Model& model, const Session& lender, std::optional<int> core,
                         const DmaBuf& memory, size_t offset, const StridedRows& rows) {
  const Program& program = lender.program();
  const PackStep& step = ImageStep(program);
  const bool as_unsigned = step.gathering && step.gathering->as_unsigned;
  const bool flips = (program.tensors[step.source()].type == DataType::kUint8) != as_unsigned;
  RequireDirect((offset | rows.row_bytes | rows.stride) % kAtomBytes == 0,
                "its offset, its stride and the size of a row are not all multiples of 16");
  Device& device = model.device();
  frame_ = device.Import(memory, offset);
  if (flips || rows.stride != rows.row_bytes) {
    copied_ = device.CreateBuffer(rows.rows * rows.row_bytes);
    copy_.emplace(device, CheckedRowCopy(device, rows, flips, *frame_, *copied_), *frame_, *copied_,
                  core);
  }
  session_.emplace(model.loaded(), core, &lender,
                   Session::FilledCube{step.tensor, copied_ ? copied_.get() : frame_.get()});
}

const std::vector<ByteView>& DirectInput::Run() {
  frame_->HandToDevice();
  if (copy_) {
    copy_->results.clear();
    copy_->job.RunNext(copy_->results);
  }
  return session_.value().RunOnFilledCube();
}

}  // namespace rocket
