// SPDX-License-Identifier: MIT
// A Form is one named pattern of registers that the compiler can emit. Each rests on evidence of
// some strength, and has a stand-in that the compiler uses where the Form is not allowed.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "userspace/hw/chip.h"

namespace rocket {

// A Form comes after those that it builds on, and after those that are better known. So of the
// Forms of a task that fails, the last is the first suspect.
enum class Form {
  kConvolution,
  kDepthwise,
  kMaxPool,
  kAveragePool,
  kMatmulInt8,
  kMatmulFp16,
  kEqualShifts,
  kUnpaddedChannels,
  kLargeBuffer,
  kNegatedWeights,
  kPackedImage,
  kTable,
  kChain,
  kChainedTable,
  kConvertedImage,
  kKeptRows,
  kClamps,
  kFusedTable,
  kFusedAdd,
  kLeakyRelu,
  kDpuAdd,
  kDpuMultiply,
  kWidePool,
  kBroadcast,
  kNearestResize,
  kSlicedPool,
  kFp16Convolution,
  kFp16Depthwise,
  kFp16PackedImage,
  kFp16Clamps,
  kFp16Table,
  kInt8ToFp16,
  kTransposedConvolution,
  kSecondWindow,
  kLowerClamp,
  kMatmulInt4,
  kNorm,
  kFp16Prelu,
  kFp16Arithmetic,
  kFp16FusedAdd,
  kFp16Multiply,
  kFp16NegativeClamp,
  kFp16Pooling,
  kFp16ToInt8,
  kRoundedAdd,
  kPackedTable,
  kDilation,
  kDpuCopy,
  kClampedAdd,
};

// How well a Form is known to work, from best to worst.
enum class FormEvidence {
  kBoard,     // An open stack has run it on a board.
  kVendor,    // The vendor's compiler emits it.
  kInferred,  // It is made of settings that are better known.
  kGuess,     // It works on another chip. Only a probe uses it.
  kAbsent,    // We know of no such pattern on this chip.
};

struct FormDef {
  Form form;
  const char* name;
  const char* what;
  const char* stand_in;
  const char* selftest;  // These arguments make rocket-test try it.
};

// Returns the table of Forms, in the order of the enumerators.
std::span<const FormDef> AllForms();
inline const FormDef& DefOf(Form form) { return AllForms()[static_cast<size_t>(form)]; }

// The evidence is each chip's own. npu/chips.cc leads to the lists.
FormEvidence EvidenceOf(const hw::Chip& chip, Form form);

// Returns the Forms that the chip has, in the order of the table.
std::vector<FormDef> FormsOf(const hw::Chip& chip);

class FormSet {
 public:
  constexpr FormSet(std::initializer_list<Form> forms = {}) {
    for (const Form form : forms) Add(form);
  }

  // It ignores a name that is no Form's.
  static FormSet Named(const std::vector<std::string>& names);

  // Both lists are in the order of the table.
  std::vector<Form> List() const;
  std::vector<std::string> Names() const;

  bool empty() const { return bits_ == 0; }
  bool Has(Form form) const { return (bits_ & Bit(form)) != 0; }
  constexpr void Add(Form form, bool wanted = true) { bits_ |= wanted ? Bit(form) : 0; }
  FormSet& operator|=(FormSet forms) { return bits_ |= forms.bits_, *this; }
  friend FormSet operator|(FormSet a, FormSet b) { return a |= b; }
  friend FormSet operator-(FormSet a, FormSet b) { return a.bits_ &= ~b.bits_, a; }
  // Of two sets, the one whose last Form comes earlier is the lesser.
  auto operator<=>(const FormSet&) const = default;

 private:
  static constexpr uint64_t Bit(Form form) { return uint64_t{1} << static_cast<int>(form); }

  uint64_t bits_ = 0;
};

// A chip's Forms, by the enumerators of FormEvidence.
using FormsByEvidence = std::array<FormSet, 4>;

}  // namespace rocket
