// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/questions.h"

namespace rocket::sim::rk3576 {

std::span<const Question> Questions() {
  static const Question questions[] = {
      {"floor", {"shift-word", "enable-bit", "coefficient-a"}},
      {"rgp-counter", {"wrong", "timeout", "wrong-and-timeout", "no-effect"}},
      {"ow-src", {"wrong-and-timeout", "wrong", "timeout", "no-effect"}},
      {"ow-bit-12", {"timeout", "wrong", "wrong-and-timeout", "no-effect"}},
      {"ow-bit-16", {"timeout", "wrong", "wrong-and-timeout", "no-effect"}},
      {"size-e-2", {"parity", "modulo-32", "either"}},
      {"add", {"two-operands", "one-operand"}},
      {"dilation", {"hangs", "works", "ignored"}},
      {"clamps", {"before-multiplier", "after-multiplier", "ignored"}},
      {"chained-table-load", {"works", "hangs", "stale"}},
      {"shift-ties", {"to-even", "up", "away"}},
      {"output-ties", {"to-even", "up", "away", "offset-first"}},
      {"pool-interrupt", {"raised", "silent"}},
      {"output-shift", {"six-bits", "five-bits"}},
      {"feature-area", {"granted", "capped"}},
      {"row-end-low", {"ignored", "matters"}},
      {"extra-lanes", {"unread", "summed"}},
      {"rounded-stride", {"register", "plane"}},
      {"zero-point-byte", {"plus-128", "minus-128"}},
      {"fp16-overflow", {"infinity", "saturates"}},
      {"fp16-subnormals", {"kept", "flushed"}},
      {"fp16-clamps", {"as-floats", "as-integers"}},
      {"fp16-stage", {"harmless", "harms"}},
      {"resize-state", {"harms", "harmless"}},
      {"pointer-bit-0", {"blank", "no-effect"}},
      {"wide-output", {"cleared-by-recovery", "survives-recovery"}},
  };
  return questions;
}

}  // namespace rocket::sim::rk3576
