// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/npu/row_copy.h"
#include "userspace/runtime/session.h"

namespace rocket {

// Runs a Model on an image in a dma-buf, which the NPU reads and the CPU never touches.
class DirectInput {
 public:
  // It works in the buffers of `lender`, which runs the Program that the Model was opened with. All
  // three objects must outlive it. If the NPU cannot read this image itself, the Error says why.
  DirectInput(const Model& model, const Session& lender, std::optional<int> core,
              const DmaBuf& memory, size_t offset, const StridedRows& rows);

  // The outputs last until the next run.
  const std::vector<ByteView>& Run();

 private:
  // A job that comes first if the image is not yet as the first layer wants it.
  struct RowCopy {
    RowCopy(Device& device, Program program, Buffer& from, Buffer& to, std::optional<int> core);

    LoadedProgram loaded;
    std::vector<Buffer*> buffers;
    JobPlan job;
    std::vector<JobResult> results;
  };

  std::unique_ptr<ImportedBuffer> frame_;
  std::unique_ptr<Buffer> copied_;
  std::optional<RowCopy> copy_;
  std::optional<Session> session_;
};

}  // namespace rocket
