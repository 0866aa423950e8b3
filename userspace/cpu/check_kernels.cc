// SPDX-License-Identifier: MIT
// Compares each fast kernel with its scalar version, on seeded runs of every short length. The runs
// end at a page that cannot be read. It then holds the operators to their reference. It uses no
// test library, so that it builds quickly for AArch64.
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "userspace/base/error.h"
#include "userspace/base/random.h"
#include "userspace/cpu/kernels.h"
#include "userspace/cpu/operator_check.h"

namespace rocket::cpu {
namespace {

class Guarded {
 public:
  Guarded() {
    void* const pages =
        mmap(nullptr, 2 * kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    Require(pages != MAP_FAILED, "out of memory");
    end_ = static_cast<uint8_t*>(pages) + kSize;
    mprotect(end_, kSize, PROT_NONE);
  }

  uint8_t* Hold(ByteView bytes) const {
    return std::copy_backward(bytes.begin(), bytes.end(), end_);
  }

 private:
  static constexpr size_t kSize = 65536;
  uint8_t* end_;
};

Bytes Reals(Random& random, size_t count, float scale, bool finite) {
  const float odd[] = {0.0f,
                       -0.0f,
                       1e-40f,
                       0x1p-14f,
                       65504,
                       finite ? 1e-5f : NAN,
                       finite ? -3 : HUGE_VALF,
                       finite ? 2049 : -1e30f};
  std::vector<float> reals(count);
  for (float& real : reals) {
    const float tie = (random.Between(-300, 300) + 0.5f) * scale;
    const float choices[] = {tie, std::nextafter(tie, 0.0f),
                             tie * static_cast<float>(random.Fraction()),
                             odd[random.Between(0, 7)]};
    real = choices[random.Between(0, 3)];
  }
  return ToBytes(reals);
}

int Main() {
  const Guarded input, output;
  Random random(1);
  int runs = 0;
  const auto check = [&](const char* name, const Bytes& from, size_t size,
                         const std::function<void(const Kernels&, const uint8_t*, uint8_t*)>& run) {
    const Bytes before = random.Noise(size + 16);
    const auto result = [&](const Kernels& kernels) {
      uint8_t* const to = output.Hold(before);
      run(kernels, input.Hold(from), to + 16);
      return Bytes(to, to + before.size());
    };
    Require(result(kKernels) == result(kScalarKernels), "{} differs in run {}", name, runs);
    ++runs;
  };
  for (int round = 0; round < 4000; ++round) {
    const size_t count = 1 + round % 100, lanes = random.Between(1, 16),
                 pitch = lanes + random.Between(0, 20) * random.Flip();
    const size_t span = (count - 1) * pitch + lanes;
    const uint8_t flip = 128 * random.Flip(), fill = random.Between(0, 255);
    const int least = -128 * random.Flip(), zero_point = least + random.Between(0, 255);
    const float scale =
        std::ldexp(random.Flip() ? 1 : 1 + random.Fraction(), random.Between(-20, 5));
    const Bytes table = random.Noise(256);
    check("copy", random.Noise(count), count,
          [&](auto& k, auto from, auto to) { k.copy(from, to, count, flip); });
    check("to_atoms", random.Noise(span), 16 * count, [&](auto& k, auto from, auto to) {
      k.to_atoms(from, pitch, lanes, to, count, flip, fill);
    });
    check("to_atoms of windows", random.Noise(count - 1 + lanes), 16 * count,
          [&](auto& k, auto from, auto to) { k.to_atoms(from, 1, lanes, to, count, flip, fill); });
    check("from_atoms", random.Noise(16 * count), span,
          [&](auto& k, auto from, auto to) { k.from_atoms(from, to, pitch, lanes, count, flip); });
    check("interleave", random.Noise(3 * count), 3 * count,
          [&](auto& k, auto from, auto to) { k.interleave(from, to, count); });
    check("look_up", random.Noise(count), count,
          [&](auto& k, auto from, auto to) { k.look_up(table.data(), from, to, count); });
    const DataType type = least < 0 ? DataType::kInt8 : DataType::kUint8;
    const Tensor floats{"", DataType::kFloat32, {static_cast<int>(count)}};
    const Tensor steps{"", type, floats.shape, {{scale}, {zero_point}, round / 100 % 2 == 0}};
    const auto convert = [&](const Tensor& in, const Bytes& data, const Tensor& out) {
      const Bytes wanted = Generate(out, [&](size_t i) { return RealAt(in, data, i); });
      const ByteSpan result(output.Hold(Bytes(wanted.size())), wanted.size());
      ConvertElements(in, {input.Hold(data), data.size()}, out, result);
      Require(std::ranges::equal(result, wanted), "converting {} differs in round {}",
              Name(in.type), round);
    };
    convert(floats, Reals(random, count, scale, false), steps);
    convert(steps, random.Noise(count), floats);
    check("to_halves", Reals(random, count, scale, true), 2 * count,
          [&](auto& k, auto from, auto to) {
            k.to_halves(reinterpret_cast<const float*>(from), to, count);
          });
  }
  CheckOperators(40);
  fmt::print("{} runs agree{}\n", runs,
             kKernels.copy == kScalarKernels.copy ? ", but there is no NEON here" : "");
  return 0;
}

}  // namespace
}  // namespace rocket::cpu

int main() {
  try {
    return rocket::cpu::Main();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
