// SPDX-License-Identifier: MIT
// The Python tests hold these kernels to ONNX Runtime. These hold them and the references together.
#include <gtest/gtest.h>

#include "userspace/cpu/compute.h"
#include "userspace/cpu/operator_check.h"

namespace rocket::cpu {
namespace {

class LayerTester {
 public:
  explicit LayerTester(uint64_t seed) : random_(seed) {}

  int Below(int count) { return static_cast<int>(random_.Fraction() * count); }
  bool Flip() { return Below(2) == 0; }

  // Adds an input whose values lie from `least` to below `most`.
  void Input(const Shape& shape, double least = -1, double most = 1,
             DataType type = DataType::kFloat32) {
    Tensor& tensor = tensors_.emplace_back(Tensor{"input", type, shape});
    tensor.data =
        Generate(tensor, [&](size_t) { return least + (most - least) * random_.Fraction(); });
    op_.inputs.push_back(tensors_.size() - 1);
  }

  void QuantiseLast() {
    const Tensor real = tensors_.back();
    Tensor& stored = tensors_.back() = {"input", DataType::kInt8, real.shape, {{1.0f / 128}, {3}}};
    stored.data = Generate(stored, [&](size_t i) { return RealAt(real, real.data, i); });
  }

  // The outputs that `types` does not reach are float32.
  void ExpectAgreement(const OpKind& kind, double tolerance, std::vector<DataType> types = {}) {
    op_.kind = kind;
    const std::vector<Shape> shapes = OutputShapes(tensors_, kind, op_.inputs);
    types.resize(shapes.size(), DataType::kFloat32);
    for (size_t i = 0; i < shapes.size(); ++i) {
      op_.outputs.push_back(tensors_.size());
      tensors_.push_back({"output", types[i], shapes[i]});
    }
    Validate(tensors_, op_);
    const auto data =
        Transformed(op_.inputs, [&](TensorId id) { return ByteView(tensors_[id].data); });
    const auto fast = Evaluate(tensors_, op_, data),
               exact = reference::Evaluate(tensors_, op_, data);
    for (size_t i = 0; i < shapes.size(); ++i)
      EXPECT_NO_THROW(RequireClose(tensors_[op_.outputs[i]], fast[i], exact[i], tolerance)) << i;
  }

 private:
  Random random_;
  std::vector<Tensor> tensors_;
  Operator op_;
};

void ForLayerSeeds(void (*test)(LayerTester&)) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    LayerTester tester(seed);
    test(tester);
  }
}

TEST(FastLayers, Recurrent) {
  ForLayerSeeds([](LayerTester& t) {
    const Recurrent layer{.cell = static_cast<Recurrent::Cell>(t.Below(3)),
                          .reverse = t.Flip(),
                          .candidate = {static_cast<GateFunction::Kind>(t.Below(11)), 0.3, 0.4},
                          .clip = t.Flip() ? 0.8f : HUGE_VALF,
                          .cell_clip = t.Flip() ? 0.5f : HUGE_VALF,
                          .coupled = t.Flip(),
                          .resets_product = t.Flip()};
    const int steps = 1 + t.Below(5), batch = 1 + t.Below(3), units = 1 + t.Below(40);
    t.Input({steps, batch, layer.gates() * units});
    t.Input({layer.gates() * units, units}, -0.2, 0.2);
    if (t.Flip()) t.QuantiseLast();
    t.Input({batch, units});
    t.Input({batch}, 0, steps + 1, DataType::kInt32);
    if (layer.cell == Recurrent::Cell::kGru) t.Input({units});
    if (layer.cell == Recurrent::Cell::kLstm) t.Input({batch, units});
    if (layer.cell == Recurrent::Cell::kLstm && t.Flip()) t.Input({3 * units});
    t.ExpectAgreement(layer, 1e-5);
  });
}

TEST(FastLayers, TapsAlongAnAxis) {
  ForLayerSeeds([](LayerTester& t) {
    t.Input({5, 5, 5});
    const AxisTaps taps{t.Below(3), {2, 3, 6}, {0, 4, 2, t.Below(5), 1, 3}};
    if (t.Flip()) return t.ExpectAgreement(AxisMaxPool{taps}, 0);
    t.ExpectAgreement(Resample{{taps.axis, {2, 2, 6}, taps.sources}, {1, -2, 3, 4, 5, 6}, 7}, 1e-5);
  });
}

TEST(FastLayers, Sampling) {
  ForLayerSeeds([](LayerTester& t) {
    t.Input({2, 5, 6, 1 + t.Below(9)});
    if (t.Flip()) {
      t.Input({3, 4}, -1, 7);
      t.Input({3}, 0, 2, DataType::kInt64);
      return t.ExpectAgreement(RoiAlign{2, 3, t.Below(3), 1, t.Flip(), false}, 1e-5);
    }
    t.Input({2, 7, 2}, -2, 2);
    t.ExpectAgreement(GridSample{static_cast<GridSample::Mode>(t.Below(3)),
                                 static_cast<GridSample::Outside>(t.Below(3)),
                                 static_cast<GridSample::Units>(t.Below(3))},
                      1e-5);
  });
}

TEST(FastLayers, Steps) {
  ForLayerSeeds([](LayerTester& t) {
    const bool quantises = t.Flip();
    const DataType type = t.Flip() ? DataType::kInt8 : DataType::kInt16;
    const Shape steps = {t.Flip() ? 3 : 1, t.Flip() ? 3 : 1, t.Flip() ? 4 : 1};
    t.Input({3, 5, 4}, -100, 100, quantises ? DataType::kFloat32 : type);
    t.Input(steps, 0.1, 2);
    t.Input(steps, -9, 9, type);
    if (quantises) return t.ExpectAgreement(QuantizeLinear{{1, 2}, -100, 90}, 0, {type});
    t.ExpectAgreement(DequantizeLinear{{1, 2}}, 0);
  });
}

TEST(FastLayers, DynamicSteps) {
  ForLayerSeeds([](LayerTester& t) {
    const int least = t.Below(9) - 6;
    t.Input({1 + t.Below(99)}, least, least + t.Below(5));
    t.ExpectAgreement(DynamicQuantizeLinear{}, 0,
                      {DataType::kUint8, DataType::kFloat32, DataType::kUint8});
  });
}

TEST(FastLayers, AttentionMask) {
  ForLayerSeeds([](LayerTester& t) {
    t.Input({2, 2}, -3, 9, DataType::kInt64);
    t.ExpectAgreement(AttentionMask{4, 7, t.Below(4) - 1, t.Below(4) - 1}, 0);
  });
}

}  // namespace
}  // namespace rocket::cpu
