// SPDX-License-Identifier: MIT
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "userspace/cpu/layout.h"
#include "userspace/cpu/staged_matmul.h"
#include "userspace/program/arena.h"
#include "userspace/runtime/job_plan.h"
#include "userspace/runtime/model.h"

namespace rocket {

// A Program bound to a Device, which must outlive it. For one thread at a time.
class Session {
 public:
  // Runs on any core unless `core` is given.
  Session(Device& device, Program program, std::optional<int> core = std::nullopt);
  explicit Session(std::shared_ptr<const LoadedProgram> loaded,
                   std::optional<int> core = std::nullopt);
  explicit Session(const Model& model, std::optional<int> core = std::nullopt)
      : Session(model.loaded(), core) {}

  const Program& program() const { return program_; }

  // Inputs and outputs are in the model's own order, types and layout. A job that fails is an
  // Error, after which the Session can run again.
  std::vector<Bytes> Run(const std::vector<Bytes>& inputs);
  // The same without copies of the outputs, which last until the next run. After the first run, it
  // allocates nothing unless there are steps on the CPU.
  const std::vector<ByteView>& RunOnViews(std::span<const ByteView> inputs);

  // Any tensor as the latest Run() left it, even one that failed. It is an Error if the Program
  // never stores that tensor, or reuses its memory.
  Bytes ReadTensor(TensorId id);

  // One for each submit of the latest Run().
  const std::vector<JobResult>& jobs() const { return results_; }

 private:
  ByteView HostValue(TensorId id) const;
  ByteSpan HostStorage(TensorId id);
  void Unpack(TensorId id, ByteSpan nhwc, bool synced);
  void KeepInputBuffers();
  cpu::Matrices LeftOf(const StagedMatmul& product) const;
  cpu::Matrices RightOf(const StagedMatmul& product) const;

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
  std::vector<std::unique_ptr<Buffer>> own_buffers_;
  std::vector<Buffer*> buffers_;  // One for each of the Program's.
  std::optional<JobPlan> jobs_;
  size_t jobs_ahead_ = 0;  // Later NpuSteps that have run already.
  size_t read_back_ = 0;   // Later UnpackSteps that need no sync.
  // What the host touches of each cube, and of each product's sums.
  std::map<TensorId, Ranges> cube_ranges_;
  std::vector<Ranges> sum_ranges_;
  RowScales left_scales_, right_scales_;  // Of the latest product.
  std::vector<JobResult> results_;
  Arena host_plan_;
  Bytes host_memory_;
  std::vector<ByteView> borrowed_;  // By tensor: the caller's inputs, during a run.
  std::vector<bool> is_output_;     // By tensor.
  std::vector<ByteView> outputs_;
};

}  // namespace rocket
