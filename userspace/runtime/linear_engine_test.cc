// SPDX-License-Identifier: MIT
#include "userspace/runtime/linear_engine.h"

#include <cmath>
#include <numeric>

#include "userspace/runtime/testing.h"

namespace rocket {
namespace {

struct LinearCase {
  LinearCase(LinearEngine& engine, Random& random, int depth, int columns)
      : weights(Noise(random, depth * columns)),
        matrix(engine.Pack(depth, columns, [&](cpu::ColumnRequest request) {
          std::copy_n(&weights[request.column * depth], depth, request.weights.begin());
        })) {}

  static std::vector<float> Noise(Random& random, size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = random.Fraction() - random.Fraction();
    return values;
  }

  // Returns the RMS error of some of the results, over their own RMS.
  double ErrorOf(const std::vector<float>& input, const std::vector<float>& output) const {
    const size_t depth = matrix->depth(), columns = matrix->columns();
    double error = 0, size = 0;
    for (size_t i = 0; i < output.size(); i += output.size() / 600 | 1) {
      const float* const row = &input[i / columns * depth];
      const double exact = std::inner_product(row, row + depth, &weights[i % columns * depth], 0.0);
      error += std::pow(output[i] - exact, 2);
      size += exact * exact;
    }
    return std::sqrt(error / size);
  }

  std::vector<float> Times(LinearEngine& engine, const std::vector<float>& input) const {
    const int rows = input.size() / matrix->depth();
    std::vector<float> output(rows * matrix->columns(), NAN);
    engine.Multiply(rows, input.data(), {{{matrix.get(), output.data()}}});
    return output;
  }

  std::vector<float> weights;
  std::shared_ptr<const LinearEngine::Matrix> matrix;
};

class Linear : public testing::TestWithParam<const char*> {
 protected:
  LinearEngine engine_{[] { return OpenDevice(GetParam()); }};
  Random random_{1};
};

TEST_P(Linear, IsCloseToArithmeticAndGivesARowTheSameBitsInAnyCompany) {
  for (int seed = 0; seed < 16; ++seed) {
    SCOPED_TRACE(seed);
    const int depth = random_.Between(8, seed == 1 ? 65536 : seed % 4 == 1 ? 9000 : 100);
    const int rows = random_.Between(2, seed % 4 == 3 ? 200 : 6);
    const LinearCase first(engine_, random_, depth,
                           random_.Between(20, seed % 4 == 2 ? 20000 : 70));
    const LinearCase second(engine_, random_, depth, random_.Between(1, 40));
    const std::vector<float> input = LinearCase::Noise(random_, rows * depth);
    std::vector<float> one(rows * first.matrix->columns()), other(rows * second.matrix->columns());
    engine_.Multiply(rows, input.data(),
                     {{{first.matrix.get(), one.data()}, {second.matrix.get(), other.data()}}});
    EXPECT_LT(first.ErrorOf(input, one), 0.012);
    EXPECT_TRUE(second.Times(engine_, input) == other);
    const std::vector<float> last = first.Times(engine_, {input.end() - depth, input.end()});
    EXPECT_TRUE(std::equal(last.rbegin(), last.rend(), one.rbegin()));
  }
}

TEST_P(Linear, SurvivesOutliersAndKeepsWhatIsNotFiniteToItsRow) {
  LinearCase layer(engine_, random_, 1024, 64);
  for (size_t n = 0; n < 64; ++n) layer.weights[n * 1024 + 5] = 40;
  layer.matrix = engine_.Pack(1024, 64, [&](cpu::ColumnRequest request) {
    std::copy_n(&layer.weights[request.column * 1024], 1024, request.weights.begin());
  });
  for (const float unit : {1.0f, 1e-20f, 1e30f}) {
    std::vector<float> input = LinearCase::Noise(random_, 1024);
    input[5] = 0;
    input[700] = 500;
    for (float& value : input) value *= unit;
    const std::vector<float> alone = layer.Times(engine_, input);
    // Without the rotation, the weights' steps alone would make an error of 20%.
    EXPECT_LT(layer.ErrorOf(input, alone), 0.03);
    input.resize(3 * 1024);
    input[1024] = INFINITY;
    const std::vector<float> output = layer.Times(engine_, input);
    EXPECT_TRUE(std::equal(alone.begin(), alone.end(), output.begin()));
    EXPECT_TRUE(std::isnan(output[64]) && std::isnan(output[127]) && output[128] == 0);
  }
}

TEST_P(Linear, ARowSyncsOnlyItselfAndAnyCountReusesAFewBindings) {
  const LinearCase layer(engine_, random_, 64, 384);
  for (int rows = 150; rows > 0; rows -= 7) layer.Times(engine_, std::vector<float>(rows * 64));
  layer.Times(engine_, std::vector<float>(64));
  EXPECT_EQ(engine_.bindings_made(), 7);
  const Syncing& syncing = engine_.device().syncing();
  const SyncCounters in = syncing.counters(Syncing::kToDevice),
                     out = syncing.counters(Syncing::kToHost);
  layer.Times(engine_, std::vector<float>(64));
  EXPECT_EQ((syncing.counters(Syncing::kToDevice) - in).bytes, 2u * 64);
  EXPECT_EQ((syncing.counters(Syncing::kToHost) - out).bytes, 2u * 384 * 4);
  for (const int core : engine_.device().info().cores)
    EXPECT_GT(engine_.device().InterruptCount(core), 0u);
}

TEST_P(Linear, WeightsPastOneWindowGoIntoAnother) {
  int opened = 0;
  LinearEngine small([&] { return ++opened, OpenDevice(GetParam()); }, 300'000);
  Random same(1);
  const LinearCase wide(small, same, 32, 30000), whole(engine_, random_, 32, 30000);
  EXPECT_GE(opened, 4);
  const std::vector<float> input = LinearCase::Noise(random_, 3 * 32);
  EXPECT_TRUE(wide.Times(small, input) == whole.Times(engine_, input));
}

TEST_P(Linear, AMatrixGivesItsMemoryBack) {
  const auto use = [&] {
    LinearCase(engine_, random_, 64, 64).Times(engine_, std::vector<float>(64));
    return engine_.device_bytes();
  };
  EXPECT_EQ(use(), use());
  EXPECT_ERROR(engine_.Pack(65537, 1, [](cpu::ColumnRequest) {}), "deeper than 65536");
}

INSTANTIATE_TEST_SUITE_P(EachChip, Linear, testing::Values("sim", "sim:rk3588"));

}  // namespace
}  // namespace rocket
