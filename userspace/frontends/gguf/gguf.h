// SPDX-License-Identifier: MIT
// Reads the shapes of a language model from a GGUF file. llama.cpp reads the rest.
#pragma once

#include <string>
#include <vector>

#include "userspace/base/bytes.h"

namespace rocket {

bool LooksLikeGguf(ByteView file);

// Whether weights of this type of ggml's go to the NPU. Quantisers keep those in float32 that need
// every bit, and the CPU reads those of under 2.5 bits sooner than the NPU would read eight.
bool IsPackedType(int type);

struct LanguageModel {
  struct Matrix {
    int depth;
    int columns;
    bool packed;
  };
  using Group = std::vector<Matrix>;  // These matrices multiply the same rows.

  std::string architecture;
  std::vector<Group> groups;  // These are all the layers' matrices.
  Matrix head;                // It makes the logits.
  // For one token and one earlier one, attention reads so many cached values in all layers, and
  // multiplies so many times.
  int64_t cached_values;
  int64_t attention_macs;
  int64_t scores;
};

LanguageModel ReadGguf(ByteView file);

}  // namespace rocket
