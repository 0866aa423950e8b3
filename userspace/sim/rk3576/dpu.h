// SPDX-License-Identifier: MIT
// After a convolution, the DPU applies each channel's bias and gain, which DPU_RDMA fetches, and
// converts the result to the output's format. half_dpu.h has the vendor's set-up for fp16.
#pragma once

#include <cstdint>

#include "userspace/sim/rk3576/cna.h"
#include "userspace/sim/rk3576/converter.h"
#include "userspace/sim/rk3576/writer.h"

namespace rocket::sim::rk3576 {

class Dpu {
 public:
  Dpu(Task& task, const StreamShape& shape);

  void Run(const Sums& sums) const;

 private:
  enum class Format {
    kInt8,
    kPartialInt32,  // The int8 stage with only its width changed.
    kDenseInt32,
    kHalf,
    kFloat,
  };

  // A channel's coefficients as they are stored. In an fp16 task they are the bits of floats.
  struct Coefficients {
    int32_t bias;
    int32_t input_sum_factor;
    int16_t gain;
  };

  // dpu_decode.cc
  void DecodeFormat();
  void DecodeInt8Stage();
  void DecodeFloatStage();
  void DecodeWideStage();
  void DecodeTable();
  void DecodeWriterSwitches();
  void DecodeLastPass();

  Coefficients FetchCoefficients(int channel, uint32_t word) const;
  void ConvertChannel(const Sums& sums, int channel, uint32_t word, ByteView second,
                      ByteSpan plane) const;
  bool ConvertPlainly(const Sums& sums, int group, uint32_t word, ByteSpan plane) const;
  void WritePartialInt32(const Sums& sums, uint32_t word) const;
  void WriteDenseInt32(const Sums& sums) const;

  Task& task_;
  TaskRegisters& regs_;
  StreamShape shape_;
  Writer writer_;
  Converter converter_;
  Format format_ = Format::kInt8;
  std::optional<SecondOperand> second_;
  int sum_shift_ = 0;
  bool biases_only_ = false;
  bool narrows_ = false;
  int64_t coefficient_address_ = 0, shift_word_address_ = 0;
};

}  // namespace rocket::sim::rk3576
