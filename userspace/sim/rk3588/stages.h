// SPDX-License-Identifier: MIT
// The DPU's arithmetic. Each stage works on all the values of one channel at a time.
#pragma once

#include <span>

#include "userspace/sim/rk3588/task.h"

namespace rocket::sim::rk3588 {

using Values = std::span<double>;

// BS adds and then multiplies, and BN does so the other way round. Both end in a ReLU.
class ScaleStage {
 public:
  static ScaleStage Bs(Task& task, int channels);
  static ScaleStage Bn(Task& task, int channels);

  void Apply(int channel, Values values) const;
  // Returns a part of a channel's record, as it is stored.
  int64_t Coefficient(RecordPart part, int channel) const;
  bool Fetches(RecordPart part) const { return (fetch_ & part) != 0; }

 private:
  struct Fields {
    const hw::Field &control, &addend, &factor, &factor_from_memory, &shift, &negative_shift,
        &bound, &fetch, &address;
  };

  ScaleStage(Task& task, int channels, const Fields& fields, bool adds_first);
  int RecordBytes(int parts) const;
  void Add(int channel, Values values) const;
  void Multiply(int channel, Values values) const;

  const Registers& regs_;
  Fields fields_;
  bool adds_first_;
  int precision_, control_, fetch_;
  Bytes records_;
};

// Combines the values with a second operand.
class ElementwiseStage {
 public:
  explicit ElementwiseStage(Task& task);

  bool has_operand() const { return has_operand_; }
  int operand_precision() const { return operand_precision_; }
  bool divides() const;
  void Apply(Values values, Values operand) const;

 private:
  const Registers& regs_;
  bool real_, has_operand_;
  int operand_precision_ = kInt8;
};

// Interpolates in the two tables, and goes on straight beyond them. Its results are integers.
class TableStage {
 public:
  explicit TableStage(Task& task);

  bool used() const { return used_; }
  void Apply(Values values) const;

 private:
  const Registers& regs_;
  const LookupTables& tables_;
  bool used_;
};

// The last step scales the values, and stores them in the output's precision.
class OutputStage {
 public:
  OutputStage(Task& task, bool from_reals, bool after_division);

  // Stores the values an atom apart.
  void Apply(Values values, ByteSpan first_lane) const;

 private:
  void Scale(Values values) const;

  Task& task_;
  const Registers& regs_;
  bool from_reals_;
  int precision_;
};

}  // namespace rocket::sim::rk3588
