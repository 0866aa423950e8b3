// SPDX-License-Identifier: MIT
// Operators that rank the elements along an axis. Quantised values rank as their stored numbers do.
#include <bit>

#include "userspace/cpu/compute.h"
#include "userspace/cpu/rows.h"

namespace rocket::cpu {
namespace {

// Calls `visit` with a value of the C++ type for `type`, if a kernel here takes that.
bool WithRankedType(DataType type, auto visit) {
  if (type == DataType::kFloat32) visit(float{});
  if (type == DataType::kInt8) visit(int8_t{});
  if (type == DataType::kUint8) visit(uint8_t{});
  return type == DataType::kFloat32 || IsEightBit(type);
}

// Returns an integer that ranks as the value does.
template <typename T>
int32_t RankOf(T value, const TopK& top) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else {
    const auto bits = std::bit_cast<int32_t>(value);
    const int32_t size = bits & INT32_MAX;
    if (std::isnan(value)) return top.nan_is_largest ? INT32_MAX : -INT32_MAX;
    return bits < 0 ? -size : size;
  }
}

// Sorts the `k` least keys to the front.
void SortFirst(std::vector<int64_t>& keys, size_t k) {
  if (16 * k < keys.size()) return std::partial_sort(keys.begin(), keys.begin() + k, keys.end());
  std::nth_element(keys.begin(), keys.begin() + k - 1, keys.end());
  std::sort(keys.begin(), keys.begin() + k);
}

}  // namespace

bool Compute(const ArgMax& arg_max, const Operands& operands) {
  const AxisView view(operands.in().shape, arg_max.axis, arg_max.axis + 1);
  return WithRankedType(operands.in().type, [&]<typename T>(T /*tag*/) {
    view.ForEachBand(1, [&, arg_max](size_t outer, size_t first, size_t count) {
      for (size_t inner = first; inner < first + count; ++inner) {
        const T* const in = operands.Input<T>() + outer * view.length * view.inner + inner;
        size_t place = 0;
        T best = *in;
        for (size_t i = 1; i < view.length; ++i) {
          if (!arg_max.Beats(in[i * view.inner], best)) continue;
          best = in[i * view.inner];
          place = i;
        }
        StoreInt64(operands.out().type, operands.results[0], outer * view.inner + inner, place);
      }
    });
  });
}

bool Compute(const TopK& top, const Operands& operands) {
  if (!SameEncoding(operands.in(), operands.out())) return false;
  const AxisView view(operands.in().shape, top.axis, top.axis + 1);
  return WithRankedType(operands.in().type, [&]<typename T>(T /*tag*/) {
    view.ForEachBand(4, [&, top](size_t outer, size_t first, size_t count) {
      // The upper half of a key is the rank, and the lower half the index.
      std::vector<int64_t> keys(view.length);
      for (size_t inner = first; inner < first + count; ++inner) {
        const T* const in = operands.Input<T>() + outer * view.length * view.inner + inner;
        for (size_t i = 0, step = view.inner; i < keys.size(); ++i) {
          const int64_t rank = RankOf(in[i * step], top);
          keys[i] = (top.largest ? -rank : rank) << 32 | i;
        }
        SortFirst(keys, top.k);
        for (int i = 0; i < top.k; ++i) {
          const size_t to = (outer * top.k + i) * view.inner + inner, index = keys[i] & INT32_MAX;
          operands.Output<T>()[to] = in[index * view.inner];
          StoreInt64(operands.out(1).type, operands.results[1], to, index);
        }
      }
    });
  });
}

}  // namespace rocket::cpu
