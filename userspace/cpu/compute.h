// SPDX-License-Identifier: MIT
// The operators that have a fast kernel. A kernel returns false, and writes nothing, for a case
// that it leaves to the reference.
#pragma once

#include "userspace/cpu/operands.h"
#include "userspace/ir/ops/indexing.h"
#include "userspace/ir/ops/loop.h"
#include "userspace/ir/ops/mask.h"
#include "userspace/ir/ops/numeric.h"
#include "userspace/ir/ops/quantisation.h"
#include "userspace/ir/ops/recurrent.h"
#include "userspace/ir/ops/resampling.h"

namespace rocket::cpu {

// convolution.cc and windows.cc
bool Compute(const Convolution& conv, const Operands& operands);
bool Compute(const AveragePool& pool, const Operands& operands);
bool Compute(const MaxPool& pool, const Operands& operands);
bool Compute(const Resize& resize, const Operands& operands);

// matmul.cc
bool Compute(const MatMul& product, const Operands& operands);
bool Compute(const Attention& attention, const Operands& operands);

// rows.cc and ranking.cc
bool Compute(const Norm& norm, const Operands& operands);
bool Compute(const Softmax& softmax, const Operands& operands);
bool Compute(const Reduce& reduce, const Operands& operands);
bool Compute(const ArgMax& arg_max, const Operands& operands);
bool Compute(const TopK& top, const Operands& operands);

// elementwise.cc and conversion.cc
bool Compute(const Unary& unary, const Operands& operands);
bool Compute(const Binary& binary, const Operands& operands);
bool Compute(const Where& where, const Operands& operands);
bool Compute(const Lookup& lookup, const Operands& operands);
bool Compute(const Convert& convert, const Operands& operands);
bool Compute(const Cast& cast, const Operands& operands);

// movement.cc
bool Compute(const Reshape& reshape, const Operands& operands);
bool Compute(const Transpose& transpose, const Operands& operands);
bool Compute(const Slice& slice, const Operands& operands);
bool Compute(const Concatenate& join, const Operands& operands);
bool Compute(const Pad& pad, const Operands& operands);
bool Compute(const BorderPad& pad, const Operands& operands);
bool Compute(const Gather& gather, const Operands& operands);
void ResizeToNearest(const Resize& resize, const Operands& operands);

// recurrent.cc, resampling.cc, steps.cc and mask.cc
bool Compute(const Recurrent& layer, const Operands& operands);
bool Compute(const Resample& resample, const Operands& operands);
bool Compute(const GridSample& sample, const Operands& operands);
bool Compute(const RoiAlign& align, const Operands& operands);
bool Compute(const AxisMaxPool& pool, const Operands& operands);
bool Compute(const QuantizeLinear& quantise, const Operands& operands);
bool Compute(const DequantizeLinear& dequantise, const Operands& operands);
bool Compute(const DynamicQuantizeLinear& quantise, const Operands& operands);
bool Compute(const AttentionMask& mask, const Operands& operands);

// indexing.cc and anchors.cc
bool Compute(const ReadAnchors& read, const Operands& operands);
bool Compute(const GatherElements& gather, const Operands& operands);
bool Compute(const Cumulative& cumulative, const Operands& operands);

// operators.cc
bool Compute(const If& choice, const Operands& operands);
bool Compute(const Loop& loop, const Operands& operands);

using FastOps =
    OpList<Convolution, Binary, Unary, Reshape, Transpose, Slice, Concatenate, MatMul, Attention,
           AveragePool, MaxPool, Resize, Norm, Softmax, Reduce, ArgMax, Where, Lookup, Convert,
           Cast, Pad, BorderPad, Gather, GatherElements, Cumulative, TopK, If, Loop, Recurrent,
           Resample, GridSample, RoiAlign, AxisMaxPool, QuantizeLinear, DequantizeLinear,
           DynamicQuantizeLinear, AttentionMask, ReadAnchors>;

}  // namespace rocket::cpu
