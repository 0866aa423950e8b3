// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/matmul.h"

#include <algorithm>
#include <cmath>

#include "userspace/sim/common/stall.h"

namespace rocket::sim::rk3576 {
namespace {

constexpr int kRun = 32;
constexpr int kSliceKernels = 16;

// A run of values whose products are summed without rounding.
struct Operands {
  // Each is a whole multiple of 2^-24.
  std::array<double, kRun> values;
  int spread;  // The range of the exponents of the values that are not 0.

  void ReadHalves(const uint8_t* bytes, size_t atom_stride, const hw::Field& source) {
    std::array<uint16_t, kRun> bits;
    for (size_t atom = 0; atom < 4; ++atom)
      std::memcpy(&bits[8 * atom], bytes + atom * atom_stride, 16);
    int16_t least = 0x7fff, most = 0;
    for (const uint16_t one : bits) {
      const auto magnitude = static_cast<int16_t>(one & 0x7fff);
      most = std::max(most, magnitude);
      least = std::min<int16_t>(least, (magnitude - 1) & 0x7fff);
    }
    ExpectThat(most < 0x7c00, source, "points at an infinity or a NaN, whose effect is unknown");
    ExpectThat(least >= 0x3ff, source, "points at a subnormal, whose effect is unknown");
    spread = std::max((most >> 10) - (least >> 10), 0);
    for (int i = 0; i < kRun; ++i) {
      const uint32_t fields = (bits[i] & 0x7fffu) << 13 | uint32_t{bits[i]} >> 15 << 31;
      values[i] = std::bit_cast<float>(fields) * 0x1p112f;
    }
  }

  void ReadNibbles(const uint8_t* bytes) {
    for (int i = 0; i < kRun; ++i) values[i] = ((bytes[i / 2] >> i % 2 * 4 & 15) ^ 8) - 8;
    spread = 0;
  }
};

float ExactSum(const Operands& a, const Operands& b) {
  // Two significands and five carries leave a double 26 bits for the exponents.
  if (a.spread + b.spread <= 26) {
    std::array<double, 8> lanes{};
    for (size_t i = 0; i < kRun; i += lanes.size()) {
      for (size_t lane = 0; lane < lanes.size(); ++lane)
        lanes[lane] += a.values[i + lane] * b.values[i + lane];
    }
    return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
           ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
  }
  __int128 sum = 0;
  for (int i = 0; i < kRun; ++i) {
    sum += __int128{static_cast<int64_t>(a.values[i] * 0x1p24)} *
           static_cast<int64_t>(b.values[i] * 0x1p24);
  }
  return static_cast<float>(sum) * 0x1p-48f;
}

}  // namespace

bool Matmul::Is(const TaskRegisters& regs, uint32_t blocks) {
  if (blocks != kConvolutionBlocks) return blocks == kMatmulBlocks;
  const uint32_t mode = regs.Peek(cna::kKind);
  return cna::kKind.Decode(mode) == 0 && cna::kGroupLineOff.Decode(mode) != 0 &&
         dpu::kOutputPrecision.Decode(regs.Peek(dpu::kOutputPrecision)) > 2;
}

Matmul::Matmul(Task& task, uint32_t blocks)
    : task_(task),
      regs_(task.regs),
      int4_(regs_.Get(cna::kInt4Weights) != 0),
      m_(regs_.Get(cna::kOutputPixels)),
      k_(regs_.Get(cna::kChannels)),
      n_(regs_.Get(cna::kKernels)),
      input_(regs_.GetAddress(cna::kFeatureAddress)),
      weights_(regs_.GetAddress(cna::kWeightAddress)),
      output_(regs_.GetAddress(dpu::kOutputAddress)) {
  ExpectThat(k_ % kRun == 0, cna::kChannels, "is no multiple of 32, in a matmul");
  ExpectThat(n_ % kSliceKernels == 0 && (n_ >= 64 || n_ == 32) && n_ <= 8192, cna::kKernels,
             "is not 32 or a multiple of 16 from 64 to 8192, in a matmul");
  ExpectThat(!int4_ || m_ == 1 || (m_ % 2 == 0 && m_ <= 80), cna::kOutputPixels,
             "is not 1 or an even number to 80, with int4 weights");
  ExpectThat(!int4_ || k_ <= 4096, cna::kChannels, "is over 4096, with int4 weights");
  DecodeInput();
  DecodeBuffer();
  DecodeOutput();
  if (blocks == kConvolutionBlocks) DecodeFetcher();
}

// The rows lie down one column in fp16, and along one row with int4 weights.
void Matmul::DecodeInput() {
  regs_.ExpectRegister(cna::kKind, int4_ ? 0x20600120 : 0x20200120);
  regs_.ExpectRegister(core::kOperandType, 0x10000200);
  regs_.Expect({&cna::kWidth, &cna::kFetchWidth, &cna::kRowWidth, &cna::kOutputWidth, &cna::kRowEnd,
                &cna::kRowEndLow, &cna::kGroupStride, &core::kWidth, &dpu::kWidth,
                &dpu::kWriterWidth, &dpu::kGroupStride},
               int4_ ? m_ : 1);
  regs_.Expect(
      {&cna::kHeight, &cna::kFetchHeight, &core::kHeight, &dpu::kHeight, &dpu::kWriterHeight},
      int4_ ? 1 : m_);
  regs_.Expect({&cna::kStrideX, &cna::kStrideY, &cna::kKernelWidth, &cna::kKernelHeight}, 1);
  regs_.Expect({&cna::kPadTop, &cna::kPadLeft, &cna::kPadBottom, &cna::kPadRight, &cna::kPadValue},
               0);
  regs_.Expect(cna::kFetchChannels, k_);
  regs_.Expect(cna::kLineStride, int4_ ? 4 * m_ : k_ / 8);
  regs_.Expect(cna::kFetchedAtoms, RoundUp(m_, 4));
  regs_.Expect({&cna::kKernelBytes, &cna::kWeightTerm}, k_ / kRun * run_bytes());
  regs_.Expect(cna::kWeightBytes, n_ * k_ / kRun * run_bytes());
}

void Matmul::DecodeBuffer() {
  const int64_t granules = m_ * k_ / kRun;
  // The vendor's products in fp16 move to the second window as its convolutions do.
  const bool second = !int4_ && regs_.GetOneOf(cna::kReuseMode, {0x007, 0x10e}) == 0x10e;
  const int64_t start = second ? 7168 : 0;
  const int64_t area =
      regs_.GetOneOf(cna::kFeatureGranules, {start + 4096, int4_ ? 5120 : start + 4096}) - start;
  regs_.Expect(cna::kBankHint, (area == 4096 ? 0x404 : 0x505) + start / 1024);
  regs_.Expect({&cna::kFirstGranule, &cna::kFetchGranule}, start);
  regs_.Expect(cna::kFetchedGranules, granules);
  regs_.Expect({&cna::kRowGranules, &cna::kRowAdvance}, int4_ ? granules : k_ / kRun);
  if (granules > area) {
    task_.effects.Damage(10, cna::kFetchedGranules, "overflows the feature area", Outcome::kWrong);
  }

  // Slices of kernels stream through the rest, each from the bank where the last one ended.
  const int64_t slice = kSliceKernels * k_ / kRun * run_bytes();
  for (int64_t group = 0; group < n_ / kSliceKernels; ++group) {
    if (group * slice % 65536 + slice <= (7168 - area) * 64) continue;
    written_columns_ = group * kSliceKernels;
    task_.effects.Hang(
        12, cna::kFeatureGranules,
        fmt::format("leaves too little room for the weights of channel {}", written_columns_));
    return;
  }
}

void Matmul::DecodeOutput() {
  regs_.Expect({&core::kChannels, &dpu::kChannels, &dpu::kWriterChannels}, n_);
  regs_.ExpectRegister(dpu::kOutputPrecision, 0xa0000002);
  regs_.ExpectRegister(dpu::kPassGroups, 0x00023333);
  regs_.Expect(dpu::kWriterMode, 0x310);
  regs_.Expect(dpu::kBsControl, 0x53);
  regs_.Expect(dpu::kBsOperands, 2);
  regs_.Expect({&dpu::kDepthwise, &dpu::kOutputOffset, &dpu::kOutputShift}, 0);
  regs_.Expect(dpu::kOutputMultiplier, 1);
  regs_.Expect(dpu::kRowGap, int4_ ? 0 : n_ / 4 - 1);
  regs_.Expect(dpu::kPassJump, static_cast<uint32_t>(int4_ ? 3 * m_ : 3 - (m_ - 1) * n_ / 4));
}

void Matmul::DecodeFetcher() {
  regs_.Expect(rdma::kWidth, 1);
  regs_.Expect(rdma::kHeight, m_);
  regs_.Expect(rdma::kChannels, n_);
  regs_.Expect(rdma::kBsFetch, 0x710);
  regs_.Expect(rdma::kDepthwise, 0);
  tables_ = {regs_.GetAddress(rdma::kCoefficientAddress),
             regs_.GetAddress(rdma::kShiftWordAddress)};
}

void Matmul::Run() const {
  for (const int64_t address : tables_) Fetch(task_.bus, "coefficients", address, 8 * n_);
  const int64_t runs = k_ / kRun;
  const Bytes input = Fetch(task_.bus, "features", input_, 2 * m_ * k_);
  std::vector<Operands> rows(m_ * runs);
  for (int64_t i = 0; i < m_ * runs; ++i) {
    rows[i].ReadHalves(&input[int4_ ? 16 * (i % runs * 4 * m_ + i / runs) : 64 * i],
                       int4_ ? 16 * m_ : 16, cna::kFeatureAddress);
  }

  const auto place = [&](int64_t m, int64_t n) {
    return int4_ ? 16 * (n / 4 * m_ + m) + 4 * (n % 4) : 4 * (m * n_ + n);
  };
  const bool whole = written_columns_ == n_ && !task_.effects.damages();
  Bytes output = whole ? Bytes(4 * m_ * n_) : Fetch(task_.bus, "output", output_, 4 * m_ * n_);
  std::vector<Operands> kernel(runs);
  const int64_t slice = kSliceKernels * runs * run_bytes();
  for (int64_t first = 0; first < written_columns_; first += kSliceKernels) {
    const Bytes stored =
        Fetch(task_.bus, "weights", weights_ + first / kSliceKernels * slice, slice);
    for (int64_t n = 0; n < kSliceKernels; ++n) {
      for (int64_t run = 0; run < runs; ++run) {
        const uint8_t* const bytes = &stored[(run * kSliceKernels + n) * run_bytes()];
        int4_ ? kernel[run].ReadNibbles(bytes)
              : kernel[run].ReadHalves(bytes, 16, cna::kWeightAddress);
      }
      for (int64_t m = 0; m < m_; ++m) {
        float sum = 0;
        for (int64_t run = 0; run < runs; ++run) sum += ExactSum(rows[m * runs + run], kernel[run]);
        const Outcome outcome = task_.effects.OutcomeOf(first + n, int4_ ? 0 : m, int4_ ? m : 0);
        const uint32_t noise = outcome == Outcome::kWrong ? 0x55555555 : 0;
        if (outcome != Outcome::kUnwritten)
          Store(output, place(m, first + n), std::bit_cast<uint32_t>(sum) ^ noise);
      }
    }
  }
  WriteOutput(task_.bus, output_, output);
}

}  // namespace rocket::sim::rk3576
