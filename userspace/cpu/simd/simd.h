// SPDX-License-Identifier: MIT
// The inner loops of the CPU's operators. They are written once with Highway, and know nothing of
// tensors or threads.
//
// The order of each sum does not depend on the width of the vectors, so NEON and AVX2 give the same
// numbers. Counts and steps are in elements. No kernel touches an element beyond those it is given.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

namespace rocket::cpu::simd {

// NaN passes a clamp.
struct Clamp {
  float low = -HUGE_VALF;
  float high = HUGE_VALF;
};

// The right operand of a product is packed in panels of this many columns. A panel of floats holds
// one step of the depth after another. In a panel of integers, each column has two steps together.
inline constexpr size_t kPanelColumns = 16;

// Some rows of a matrix product. A row of the left operand is made of runs that may lie anywhere,
// so that a convolution need not copy its windows.
template <typename Value, typename Sum>
struct Product {
  const Value* const* starts;  // For each row, these point at each of its runs.
  size_t offset;               // This is added to each of the starts.
  size_t rows;
  size_t runs;
  size_t run_length;  // For integers it is even.
  const Value* panels;
  size_t columns;
  Sum* out;
  size_t out_pitch;
  const Sum* biases = nullptr;  // There is one for each column, or none.
  Clamp clamp;                  // It applies only to floats.
};

enum class Fold { kSum, kMaximum, kMinimum };

// Neighbouring output pixels whose windows have the same taps inside the input.
struct WindowRun {
  const float* in;  // The first tap of the first pixel.
  float* out;
  size_t pixels;
  size_t pixel_step;
  size_t channels;
  size_t rows;
  size_t row_step;
  size_t columns;
  size_t column_step;
  Clamp clamp;
  // These are for a depthwise convolution.
  const float* weights = nullptr;
  size_t weight_row_step = 0;
  const float* biases = nullptr;
  float divisor = 1;  // This is for an average.
};

// These have the meanings of the cases of Unary and Binary with the same names.
enum class Function {
  kAbs,
  kCeil,
  kClip,
  kCosine,
  kElu,
  kErf,
  kExp,
  kFloor,
  kGelu,
  kGeluTanh,
  kHardSigmoid,
  kHardSwish,
  kLeakyRelu,
  kLog,
  kMish,
  kNegate,
  kRound,
  kRsqrt,
  kSelu,
  kSigmoid,
  kSign,
  kSine,
  kSoftplus,
  kSoftsign,
  kSqrt,
  kTanh,
};
enum class Arithmetic {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMinimum,
  kMaximum,
  kPrelu,
  kSquaredDifference,
};

// One operand of an elementwise operation on rows. At most one of the two operands repeats.
struct Rows {
  const float* data;
  size_t pitch = 0;
  bool repeats = false;  // Each row is one value, which stands for all of its columns.
};

// Asks for a mix of the runs that start at `first` and at `second`, with `share` of the second.
struct Blend {
  size_t first;
  size_t second;
  float share;
};

// How real values become eight-bit ones from `least` to `least` + 255. NaN counts as 0.
struct Steps {
  float scale;
  int zero_point;
  int least;
  bool ties_to_even;
};

// Stands for the real values `sums` * `units` + `biases`, once they are clamped.
struct ScaledSums {
  const int32_t* sums;
  const double* units;
  const double* biases;
  size_t count;
  Clamp clamp;
};

// The int32 sums of a row that was staged as its high bytes and its low ones. They lie in blocks of
// 32 columns, each half of which is four atoms of four sums. The steps are in bytes.
struct SplitSums {
  const uint8_t* high[2];  // These point at each half of the first block.
  const uint8_t* low[2];
  size_t atom_step;
  size_t block_step;
  size_t columns;
  const float* scales;  // There is one for each column.
  float scale;          // This is what one step of the low bytes stands for.
};

// A pointer to bytes may have any alignment, whatever it points at.
struct Loops {
  const char* target;

  void (*multiply)(const Product<float, float>& product);
  void (*multiply_integers)(const Product<int16_t, int32_t>& product);
  // Multiplies `row` by each of `count` rows of floats that follow one another.
  void (*dots)(const float* row, const uint8_t* rows, size_t depth, size_t count, float* out);
  // Element j of row i becomes element i of row j. The elements have four bytes, or one.
  void (*transpose)(const uint8_t* in, ptrdiff_t in_pitch, size_t rows, size_t columns,
                    uint8_t* out, ptrdiff_t out_pitch);
  void (*transpose_bytes)(const uint8_t* in, ptrdiff_t in_pitch, size_t rows, size_t columns,
                          uint8_t* out, ptrdiff_t out_pitch);

  void (*depthwise)(const WindowRun& run);
  void (*average_pool)(const WindowRun& run);
  void (*max_pool)(const WindowRun& run);
  // Writes `length` values for each blend. Equal values stay as they are, and a share of 0 has no
  // effect, even beside an infinity.
  void (*blend)(const float* in, const Blend* blends, size_t count, size_t length, float* out);

  // These two may write over an input that has the output's shape.
  void (*map)(Function function, float a, float b, const float* in, size_t count, float* out);
  void (*combine)(Arithmetic arithmetic, Rows x, Rows y, size_t rows, size_t columns, Clamp clamp,
                  float* out, size_t out_pitch);

  double (*fold_row)(Fold fold, const float* in, size_t count);
  void (*fold_columns)(Fold fold, const float* in, size_t pitch, size_t rows, size_t columns,
                       float* out);
  // The softmax of `beta` * `in` + `mask`. The mask may be null, and `out` may be `in`.
  void (*softmax)(const float* in, float beta, const float* mask, size_t count, float* out);
  // These two make a softmax whose shares go to the NPU. The first stores, or adds to `out`, the
  // floats in `sums` times their `factors` and `factor`. It returns the largest result, or a NaN.
  float (*scale_scores)(const uint8_t* sums, const float* factors, float factor, size_t count,
                        bool adds, float* out);
  // Writes 2^(14 + `in` - `largest`) as fp16, or 0 if that is below 2^-13, and returns their sum.
  double (*power_halves)(const float* in, float largest, size_t count, uint8_t* out);
  // Returns false, and writes nothing, if the row's variance is beyond the range of floats.
  bool (*normalise)(const float* in, size_t count, bool centred, float epsilon, const float* gamma,
                    const float* beta, float* out);

  // These give the bytes that Quantised() and RealAt() do. The first two read and write floats.
  void (*quantise)(const uint8_t* in, size_t count, Steps steps, uint8_t* out);
  void (*dequantise)(const uint8_t* in, size_t count, Steps steps, uint8_t* out);
  void (*quantise_doubles)(const double* in, size_t count, Steps steps, uint8_t* out);
  void (*sums_to_steps)(const ScaledSums& sums, Steps steps, uint8_t* out);
  void (*sums_to_floats)(const ScaledSums& sums, float* out);
  // Rounds towards zero, and saturates. NaN becomes 0.
  void (*truncate)(const float* in, size_t count, int32_t* out);
  // Writes `values` * `factor` as fp16, which must not overflow. One that is too small for a normal
  // fp16 becomes 0. Each value is replaced by what the rounding left over, times `rest_factor`.
  void (*split_halves)(float* values, size_t count, float factor, float rest_factor, uint8_t* out);

  // For the next three, `count` is a multiple of 32.
  // The passes take turns to write `spare` and `values`, and this returns the one written last.
  float* (*hadamard)(float* values, float* spare, size_t count, int passes);
  // The result is not finite if any value is not.
  float (*largest_magnitude)(const float* values, size_t count);
  // Rounds `values` * `factor` to 256 * `high` + `low`, which are both int8 and must not overflow.
  void (*split_integers)(const float* values, size_t count, float factor, uint8_t* high,
                         uint8_t* low);
  // Scales the sums, and stores them or adds them to what is there.
  void (*join_sums)(const SplitSums& row, bool adds, float* out);
};

// Returns the loops for the best vectors that this CPU has.
const Loops& Best();
// Returns those that need nothing beyond the compiler's baseline. On AArch64 they are the best.
const Loops& Baseline();

}  // namespace rocket::cpu::simd
