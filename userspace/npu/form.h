// SPDX-License-Identifier: MIT
// A Form is one named pattern of registers that the compiler can emit. Each rests on evidence of
// some strength, and has a stand-in that the compiler uses where the Form is not allowed.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

namespace rocket {

enum class Form {
  kConvolution,
  kDepthwise,
  kPool,
  kTable,
  kMatmul,
  kPackedImage,
  kConvertedImage,
  kKeptRows,
  kClamps,
  kChainedTable,
  kFusedTable,
  kFusedAdd,
  kLeakyRelu,
  kDpuArithmetic,
  kWidePool,
  kNorm,
  kDilation,
};

// How well a Form is known to work on one chip, from best to worst.
enum class FormEvidence {
  kBoard,     // An open stack has run it on a board.
  kVendor,    // The vendor's compiler emits it.
  kInferred,  // It is made of Forms that are better known.
  kGuess,     // It works on another chip. Only a probe uses it.
};

struct FormDef {
  Form form;
  const char* name;
  FormEvidence evidence;
  const char* what;
  const char* stand_in;
  const char* selftest;  // This names the cases of rocket-test that try it, less their core.
};

// Returns the table of Forms, in the order of the enumerators.
std::span<const FormDef> AllForms();
inline const FormDef& DefOf(Form form) { return AllForms()[static_cast<size_t>(form)]; }

class FormSet {
 public:
  FormSet(std::initializer_list<Form> forms = {}) {
    for (const Form form : forms) Add(form);
  }

  // Returns the Forms whose evidence is at least as good as `weakest`.
  static FormSet KnownBy(FormEvidence weakest);

  bool Has(Form form) const { return (bits_ & Bit(form)) != 0; }
  void Add(Form form, bool wanted = true) { bits_ |= wanted ? Bit(form) : 0; }
  void Remove(FormSet forms) { bits_ &= ~forms.bits_; }
  FormSet& operator|=(FormSet forms) { return bits_ |= forms.bits_, *this; }
  bool operator==(const FormSet&) const = default;

 private:
  static uint64_t Bit(Form form) { return uint64_t{1} << static_cast<int>(form); }

  uint64_t bits_ = 0;
};

}  // namespace rocket
