// SPDX-License-Identifier: MIT
// The registers of one convolution task.
#pragma once

#include "userspace/npu/output_stage.h"
#include "userspace/npu/tiling.h"
#include "userspace/program/program.h"

namespace rocket::npu {

struct TileConstants {
  BufferRef weights;
  BufferRef coefficients;
  BufferRef shift_word;
};

struct ConvTask {
  const ConvLayer& layer;
  ChannelRange channels;
  const RowWindow& rows;
  const OutputStage& stage;
  const TileConstants& constants;
  const Cube& input;
  const Cube& output;  // From the tile's first channel.
  int image;
};

Task Encode(const ConvTask& task);

}  // namespace rocket::npu
