// SPDX-License-Identifier: MIT
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "userspace/cpu/half_layout.h"
#include "userspace/cpu/layout.h"
#include "userspace/cpu/packed_weights.h"
#include "userspace/cpu/scratch.h"
#include "userspace/cpu/staged_matmul.h"
#include "userspace/program/arena.h"
#include "userspace/runtime/job_plan.h"
#include "userspace/runtime/model.h"

namespace rocket {

// Binds inputs and outputs to one Program, and holds the memory for one run at a time. One thread
// at a time may use it, and the Device must outlive it.
class Session {
 public:
  // A buffer that holds the cube of the Program's one input, and that the host does not fill.
  struct FilledCube {
    TensorId tensor;
    Buffer* buffer;
  };

  // The jobs run on any core unless `core` is given.
  explicit Session(const Model& model, std::optional<int> core = std::nullopt)
      : Session(model.loaded(), core) {}
  // With a `lender`, it works in that Session's buffers instead of its own. The lender must run the
  // same Model at sizes that are no smaller, must outlive it, and must not run at the same time.
  explicit Session(std::shared_ptr<const LoadedProgram> loaded,
                   std::optional<int> core = std::nullopt, const Session* lender = nullptr,
                   std::optional<FilledCube> filled = std::nullopt);
  // Loads the Program for this Session alone.
  Session(Device& device, Program program, std::optional<int> core = std::nullopt);

  const Program& program() const { return program_; }
  Buffer& buffer(BufferRef place) const { return *buffers_[place.buffer]; }

  // Inputs and outputs are in the model's own order, types and layout. A job that fails is an
  // Error, after which the Session can run again.
  std::vector<Bytes> Run(const std::vector<Bytes>& inputs);
  // Does the same without copying the outputs, which last until the next run. After the first run,
  // it allocates nothing unless there are steps on the CPU.
  const std::vector<ByteView>& RunOnViews(std::span<const ByteView> inputs);

  // Does the same for a Session that was made with a FilledCube.
  const std::vector<ByteView>& RunOnFilledCube();

  // Gives each of `values` the bytes that its tensor had on the host in the latest run, whose
  // inputs these were. It runs again if any of them is no output.
  void Read(std::span<const ByteView> inputs, std::map<TensorId, Bytes>& values);

  // Runs a Program of one MatMul whose weights the caller has packed. `left` may have fewer rows
  // than the Program, and only those are synced.
  void RunMatmul(const cpu::Matrices& left, const RowScales& weight_scales,
                 const cpu::RowTaker& take);

  // Returns any tensor as the latest run left it, even a run that failed. It is an Error if the
  // Program never stores that tensor, or reuses its memory.
  Bytes ReadTensor(TensorId id);

  // Adds up the memory that it holds for a run, on the device and on the host.
  size_t activation_bytes() const;

  // What the latest run has packed into fp16, in the order of its steps.
  struct Packed {
    TensorId source;
    cpu::ValueRange range;
  };
  const std::vector<Packed>& packed() const { return packed_; }
  // Whether the latest run has moved an infinity or a NaN into or out of fp16. Its outputs may then
  // be wrong.
  bool overflowed() const { return overflowed_; }

  // Returns a result for each job of the latest run.
  const std::vector<JobResult>& jobs() const { return results_; }

 private:
  // What the host touches of a matmul's buffers when it stages so many rows.
  struct MatmulRanges {
    int rows = 0;
    Ranges left, sums;
  };

  void KeepInputBuffers();
  void AllocateHostMemory();
  const std::vector<ByteView>& RunSteps();
  ByteView HostValue(TensorId id) const;
  ByteSpan HostStorage(TensorId id);
  void Unpack(TensorId id, ByteSpan data, bool synced, bool planar = false);
  cpu::Matrices LeftOf(const StagedMatmul& matmul) const;
  cpu::Matrices RightOf(const StagedMatmul& matmul) const;
  void WriteRows(int index, int rows, FunctionRef<WriteView> writer);
  void StageLeft(int index, const cpu::Matrices& left);
  void StageSoftmax(int index);
  void ReadSums(int index, FunctionRef<ReadView> reader);

  void Execute(const NpuStep& step);
  void Execute(const PackStep& step);
  void Execute(const UnpackStep& step);
  void Execute(const CpuStep& step);
  void Execute(const StageStep& step);
  void Execute(const CollectStep& step);
  void RunInCubes(const Operator& op, std::vector<cpu::CubeInput>& inputs);

  std::shared_ptr<const LoadedProgram> loaded_;
  Device& device_ = loaded_->device();
  const Program& program_ = loaded_->program();
  std::optional<int> core_;
  std::optional<FilledCube> filled_;
  std::vector<std::unique_ptr<Buffer>> own_buffers_;
  std::vector<Buffer*> buffers_;  // It has an entry for each of the Program's buffers.
  std::optional<JobPlan> jobs_;
  size_t jobs_ahead_ = 0;                   // So many of the next NpuSteps have run already.
  size_t read_back_ = 0;                    // So many of the next UnpackSteps need no sync.
  std::map<TensorId, Ranges> cube_ranges_;  // The host touches these parts of each cube.
  std::vector<MatmulRanges> matmul_ranges_;
  RowScales left_scales_, right_scales_;  // They belong to the matmul that was staged last.
  RowScales score_scales_;
  std::vector<JobResult> results_;
  std::vector<Packed> packed_;
  bool overflowed_ = false;
  std::map<TensorId, Bytes>* watched_ = nullptr;
  Arena host_plan_;
  cpu::Scratch<uint8_t> host_storage_;
  ByteSpan host_memory_;
  cpu::PackedWeights packed_weights_;
  const Operator* last_cpu_operator_ = nullptr;
  // These two are indexed by tensor. During a run, the first holds the caller's inputs.
  std::vector<ByteView> borrowed_;
  std::vector<bool> is_output_;
  std::vector<ByteView> outputs_;
};

}  // namespace rocket
