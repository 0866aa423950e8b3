// SPDX-License-Identifier: MIT
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "userspace/compiler/options.h"
#include "userspace/device/device.h"
#include "userspace/program/program.h"

namespace rocket {

// `options`, less what the device cannot run.
CompileOptions OptionsFor(const Device& device, CompileOptions options = {});

// A Program bound to a Device, which must outlive it. For one thread at a time.
class Session {
 public:
  // Runs on any core unless `core` is given.
  Session(Device& device, Program program, std::optional<int> core = std::nullopt);

  const Program& program() const { return program_; }

  // Inputs and outputs are in the model's own order, types and layout. A job that fails is an
  // Error, after which the Session can run again.
  std::vector<Bytes> Run(const std::vector<Bytes>& inputs);

  // Any tensor as the latest Run() left it, even one that failed.
  Bytes ReadTensor(TensorId id);

  // One for each submit of the latest Run().
  const std::vector<JobResult>& jobs() const { return results_; }

 private:
  Job Link(const NpuStep& step);
  ByteView HostValue(TensorId id) const;
  ByteSpan HostStorage(TensorId id);
  void Unpack(TensorId id, ByteSpan nhwc);

  void Execute(const NpuStep& step);
  void Execute(const PackStep& step);
  void Execute(const UnpackStep& step);
  void Execute(const CpuStep& step);

  Device& device_;
  Program program_;
  std::optional<int> core_;
  std::vector<std::unique_ptr<Buffer>> buffers_;  // The Program's, then the command buffers.
  std::vector<Job> jobs_;
  std::vector<JobResult> results_;
  std::vector<Bytes> host_tensors_;
};

}  // namespace rocket
