// SPDX-License-Identifier: MIT
// ONNX's Fourier transforms, and the windows and filters that go with them.
#include <cmath>
#include <limits>
#include <numbers>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/frontends/onnx/fields.h"
#include "userspace/ir/ops/numeric.h"

namespace rocket::onnx {
namespace {

// Reads an input that holds one size.
int SizeInput(Call& call, size_t index) {
  const std::vector<int64_t> sizes = call.Integers(index);
  Require(sizes.size() == 1, "its input {} is not one integer", index);
  return ToSize(sizes[0]);
}

void ImportDft(Call& call) {
  const Value& signal = call.In(0);
  const int64_t given =
      call.Has(2) ? SizeInput(call, 2) : call.Integer("axis", call.context().opset < 20 ? 1 : -2);
  Fourier fourier{.axis = ResolveAxis(given, signal.rank()),
                  .inverse = call.Integer("inverse", 0) != 0,
                  .one_sided = call.Integer("onesided", 0) != 0};
  const int size = call.ShapeOf(signal)[fourier.axis];
  fourier.length = call.Has(1)                            ? SizeInput(call, 1)
                   : fourier.inverse && fourier.one_sided ? ToSize(2 * (int64_t{size} - 1))
                                                          : size;
  call.Return(Computed(call, fourier, {signal}));
}

// A real signal's first bin is real, and so is its middle one. PyTorch exports a phase as steps
// that give -pi for an imaginary part of exactly 0, although the network was trained on +pi. Other
// runtimes leave a rounding error there, and this leaves the least positive float.
Value WithPositiveZeros(Call& call, const Value& spectra, int length) {
  const Tensor offsets{"least", call.TypeOf(spectra), {call.ShapeOf(spectra)[2], 2}};
  const auto offset = [&](size_t i) {
    return i % 2 == 1 && (i - 1) % length == 0 ? std::numeric_limits<float>::min() : 0;
  };
  return Combine(call, Binary::Function::kAdd, spectra,
                 ConstantValue(call.builder().Filled(offsets, offset)));
}

void ImportStft(Call& call) {
  // ONNX Runtime lets a real signal go without its last axis.
  Shape shape = call.ShapeOf(call.In(0));
  if (shape.size() == 2) shape.push_back(1);
  Require(shape.size() == 3, "its signal needs three dimensions");
  const int length = call.Has(3)   ? SizeInput(call, 3)
                     : call.Has(2) ? ToSize(call.Held(call.In(2)).elements())
                                   : shape[1];
  Value frames =
      Computed(call, Frames{length, SizeInput(call, 1)}, {call.Reshaped(call.In(0), shape)});
  if (call.Has(2)) {
    frames =
        Combine(call, Binary::Function::kMultiply, frames, call.Reshaped(call.In(2), {length, 1}));
  }
  // The spectrum of a complex signal does not mirror itself.
  const bool one_sided = call.Integer("onesided", 1) != 0 && shape[2] == 1;
  const Value spectra = Computed(call, Fourier{2, length, false, one_sided}, {frames});
  call.Return(shape[2] == 1 ? WithPositiveZeros(call, spectra, length) : spectra);
}

// Returns a constant whose element i is `value(i)`, in the type that the node asks for.
void ReturnTable(Call& call, const Shape& shape, auto value) {
  const Tensor doubles = call.Typed(DataType::kFloat64, shape, PlainOrder(shape.size()));
  const int64_t type = call.Integer("output_datatype", static_cast<int>(schema::DataType::kFloat));
  call.Return(CastToDeclared(call, ConstantValue(call.builder().Filled(doubles, value)), type));
}

// The window is a - b cos(x) + c cos(2x), over one turn of x.
void ReturnCosineWindow(Call& call, double a, double b, double c) {
  const int size = SizeInput(call, 0), period = size - (call.Integer("periodic", 1) == 0);
  ReturnTable(call, {size}, [&](size_t i) {
    const double angle = 2 * std::numbers::pi * i / period;
    return a - b * std::cos(angle) + c * std::cos(2 * angle);
  });
}

void ImportHammingWindow(Call& call) {
  if (call.context().opset < 29) return ReturnCosineWindow(call, 25.0 / 46, 21.0 / 46, 0);
  ReturnCosineWindow(call, call.Float("alpha", 0.54), call.Float("beta", 0.46), 0);
}

// Each band is a triangle over the spectrum's bins. The corners are evenly spaced in mels.
void ImportMelWeightMatrix(Call& call) {
  const int bands = SizeInput(call, 0), length = SizeInput(call, 1), rate = SizeInput(call, 2);
  const double lowest = call.Reals(3)[0], highest = call.Reals(4)[0];
  Require(length > 0 && rate > 0 && lowest >= 0 && lowest <= highest && 2 * highest <= rate,
          "its frequencies do not lie between 0 and half of its sample rate");
  // Mels are a multiple of this logarithm.
  const double first = std::log1p(lowest / 700), last = std::log1p(highest / 700);
  const auto corner = [&](size_t index) {
    const double hertz =
        index == 0 ? lowest : 700 * std::expm1(first + (last - first) * index / (bands + 2.0));
    return std::floor((length + 1.0) * hertz / rate);
  };
  ReturnTable(call, {length / 2 + 1, bands}, [&](size_t i) {
    const size_t row = i / bands, band = i % bands;
    const double bin = row, peak = corner(band + 1), foot = corner(bin < peak ? band : band + 2);
    return bin == peak ? 1 : foot == peak ? 0 : std::max((bin - foot) / (peak - foot), 0.0);
  });
}

}  // namespace

void AddSignal(Handlers& handlers) {
  const auto window = [](double a, double b, double c) {
    return [=](Call& call) { ReturnCosineWindow(call, a, b, c); };
  };
  handlers.insert({
      {"BlackmanWindow", {window(0.42, 0.5, 0.08), 1, "output_datatype periodic"}},
      {"DFT", {ImportDft, 3, "axis inverse onesided"}},
      {"HammingWindow", {ImportHammingWindow, 1, "alpha beta output_datatype periodic"}},
      {"HannWindow", {window(0.5, 0.5, 0), 1, "output_datatype periodic"}},
      {"MelWeightMatrix", {ImportMelWeightMatrix, 5, "output_datatype"}},
      {"STFT", {ImportStft, 4, "onesided"}},
  });
}

}  // namespace rocket::onnx
