// SPDX-License-Identifier: MIT
#pragma once

#include <cstddef>
#include <cstdint>

// The inner loops of the host's work on bytes. On AArch64 they use NEON, with nothing newer than
// ARMv8.0. Those of its arithmetic are in simd/.
namespace rocket::cpu {

// Values lie at any alignment. No kernel touches a byte beyond those that it is given.
struct Kernels {
  // Copies bytes, and XORs each with `flip`.
  void (*copy)(const uint8_t* from, uint8_t* to, size_t count, uint8_t flip);
  // Runs of `lanes` bytes, `pitch` apart, become atoms of 16 that end in `fill`.
  void (*to_atoms)(const uint8_t* from, size_t pitch, size_t lanes, uint8_t* to, size_t count,
                   uint8_t flip, uint8_t fill);
  void (*from_atoms)(const uint8_t* from, uint8_t* to, size_t pitch, size_t lanes, size_t count,
                     uint8_t flip);
  // Turns three planes of `count` bytes into pixels of three channels.
  void (*interleave)(const uint8_t* from, uint8_t* to, size_t count);
  void (*look_up)(const uint8_t* table, const uint8_t* from, uint8_t* to, size_t count);
  // Converts finite floats to fp16. Those too small for a normal fp16 become 0.
  void (*to_halves)(const float* from, uint8_t* to, size_t count);
};

// Each fast kernel gives the same bytes as the scalar kernel of the same name.
extern const Kernels kScalarKernels;
extern const Kernels kKernels;

}  // namespace rocket::cpu
