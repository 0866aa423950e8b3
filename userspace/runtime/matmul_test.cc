// SPDX-License-Identifier: MIT
// Matrix products: against boards' records, against arithmetic, and in what they sync.
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "userspace/base/file.h"
#include "userspace/base/half.h"
#include "userspace/ir/branching.h"
#include "userspace/ir/reference.h"
#include "userspace/npu/chips.h"
#include "userspace/program/saved.h"
#include "userspace/runtime/matmul_engine.h"
#include "userspace/runtime/testing.h"

namespace rocket {
namespace {

constexpr Precision kPrecisions[] = {Precision::kFp16, Precision::kInt8, Precision::kInt4};

std::vector<float> Floats(Random& random, size_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = 2 * random.Fraction() - 1;
  return values;
}

std::vector<float> Multiply(MatmulEngine& engine, int rows, const std::vector<float>& input) {
  const MatmulShape& shape = engine.layout().shape;
  std::vector<float> output(size_t{1} * shape.batch * rows * shape.columns);
  engine.Run(rows, input, output);
  return output;
}

using Records = CorpusTest;

TEST_F(Records, OfInt32SumsOnABoardAreReproduced) {
  for (const char* name : {"m1_k64_n64", "m1_k2048_n1024"}) {
    const auto record =
        nlohmann::json::parse(ReadFile(Path(fmt::format("silicon/matmul_int32_{}.json", name))));
    const nlohmann::json& given = record["input"];
    const MatmulShape shape{1, given["m"], given["k"], given["n"]};
    const auto sequence = [&](const char* key, int count) {
      std::vector<int8_t> values(count);
      const int step = given[key]["step"], modulus = given[key]["modulus"],
                offset = given[key]["offset"];
      for (int64_t i = 0; i < count; ++i) values[i] = i * step % modulus + offset;
      return values;
    };
    const std::vector<int8_t> a = sequence("a", shape.depth),
                              b = sequence("b", shape.depth * shape.columns);
    const auto sim = OpenDevice("sim");
    MatmulEngine engine(*sim, Precision::kInt8, shape);
    engine.SetWeights(DataType::kInt8, ToBytes(b));
    std::vector<int32_t> sums(shape.columns);
    engine.Run(1, a, sums);
    const std::vector<int32_t> head = record["output"]["head"];
    EXPECT_EQ(std::vector(sums.begin(), sums.begin() + head.size()), head);
    int exact = 0;
    for (int n = 0; n < shape.columns; ++n) {
      exact += sums[n] == std::inner_product(a.begin(), a.end(), b.begin() + n * shape.depth, 0);
    }
    EXPECT_EQ(exact, record["output"]["equal_to_exact"]);
  }
}

TEST(Fp16, RoundsEachRunOf32ProductsOnce) {
  const auto sim = OpenDevice("sim");
  MatmulEngine engine(*sim, Precision::kFp16, {1, 1, 64, 1});
  for (const auto& [place, sum] : {std::pair(2, 16777218.0f), {32, 16777216.0f}}) {
    std::vector<float> values(64);
    values[0] = 4096;
    values[1] = values[place] = 1;
    engine.SetWeights(DataType::kFloat32, ToBytes(values));
    EXPECT_EQ(Multiply(engine, 1, values)[0], sum);
  }
}

TEST(Fp16, TakesAnyMagnitudeAndKeepsWhatIsNotFiniteToItsRow) {
  const auto sim = OpenDevice("sim");
  MatmulEngine engine(*sim, Precision::kFp16, {1, 4, 2, 1});
  engine.SetWeights(DataType::kFloat32, ToBytes(std::vector<float>{0x1p-40, 0x3p-40}));
  const std::vector<float> sums =
      Multiply(engine, 4, {0x1p90, 0x1p90, 0x1p-60, 0, NAN, 1, 1, INFINITY});
  EXPECT_EQ(sums[0], 0x1p52f);
  EXPECT_EQ(sums[1], 0x1p-100f);
  EXPECT_TRUE(std::isnan(sums[2]) && std::isnan(sums[3]));
}

TEST(Engine, IsCloseToArithmeticForAnyShapeAndAnyRows) {
  const auto sim = OpenDevice("sim");
  for (int seed = 0; seed < 90; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Precision precision = kPrecisions[seed % 3];
    const int large = seed / 3 % 5;
    const MatmulShape shape{random.Between(1, 2), random.Between(1, large == 1 ? 300 : 20),
                            random.Between(1, large == 2 ? 9000 : 200),
                            random.Between(1, large == 3 ? 9000 : 100)};
    PoisonedDevice device(*sim, seed);
    MatmulEngine engine(device, precision, shape, seed % 4 == 0 ? 64 : 0, seed % 2);
    const bool transposed = random.Flip();
    const size_t depth = shape.depth, columns = shape.columns;
    const std::vector<float> weights = Floats(random, shape.batch * depth * columns);
    engine.SetWeights(DataType::kFloat32, ToBytes(weights), transposed);
    for (int run = 0; run < 3; ++run) {
      const int rows = run == 1 ? shape.rows : random.Between(1, shape.rows);
      const std::vector<float> input = Floats(random, shape.batch * depth * rows);
      const Tensor tensors[] = {{"", DataType::kFloat32, {shape.batch, rows, shape.depth}},
                                {"",
                                 DataType::kFloat32,
                                 {shape.batch, transposed ? shape.depth : shape.columns,
                                  transposed ? shape.columns : shape.depth}},
                                {"", DataType::kFloat32, {shape.batch, rows, shape.columns}}};
      const Bytes operands[] = {ToBytes(input), ToBytes(weights)};
      const Bytes exact = reference::Evaluate(tensors, {MatMul{!transposed}, {0, 1}, {2}},
                                              std::vector<ByteView>{operands[0], operands[1]})[0];
      const std::vector<float> output = Multiply(engine, rows, input);
      double worst = 0;
      for (size_t i = 0; i < output.size(); ++i)
        worst = std::max<double>(worst, std::abs(output[i] - Load<float>(exact, 4 * i)));
      constexpr double kErrors[] = {0.0008, 0.015, 0.2};
      EXPECT_LT(worst, kErrors[seed % 3] * std::sqrt(depth));
    }
  }
}

TEST(Engine, AppliesTheScaleOfEachGroup) {
  const auto sim = OpenDevice("sim");
  for (const Precision precision : kPrecisions) {
    MatmulEngine engine(*sim, precision, {2, 1, 40, 2}, 32);
    engine.SetWeights(DataType::kInt8, Bytes(160, 1), false,
                      std::vector<float>{1, 2, 3, 4, 5, 6, 7, 8});
    EXPECT_THAT(Multiply(engine, 1, std::vector<float>(80, 127)),
                testing::ElementsAre(127 * 48, 127 * 128, 127 * 208, 127 * 288));
  }
}

TEST(Engine, NamesWhatIsWrong) {
  const auto sim = OpenDevice("sim");
  EXPECT_ERROR(MatmulEngine(*sim, Precision::kFp16, {1, 1, 0, 1}), "must each be 1 to");
  EXPECT_ERROR(MatmulEngine(*sim, Precision::kFp16, {1, 1, 1 << 20, 1 << 20}), "limit of 2047 MiB");
  EXPECT_ERROR(MatmulEngine(*sim, Precision::kFp16, {1 << 30, 1 << 30, 1 << 30, 1 << 30}),
               "limit of 2047 MiB");
  EXPECT_ERROR(MatmulEngine(*sim, Precision::kFp16, {1, 1, 1 << 15, 1 << 15}), "limit of 2048 MiB");
  EXPECT_ERROR(MatmulEngine(*sim, Precision::kInt8, {1, 1, 1 << 22, 1}, 32), "one job");
  EXPECT_ERROR(MatmulEngine(*sim, Precision::kInt4, {1, 1, 64, 1}, 48), "multiple of 32");
  MatmulEngine engine(*sim, Precision::kInt4, {1, 3, 2, 1});
  EXPECT_ERROR(Multiply(engine, 1, {1, 2}), "not set");
  EXPECT_ERROR(engine.SetWeights(DataType::kInt8, Bytes{1, 8}), "from -8 to 7");
  EXPECT_ERROR(engine.SetWeights(DataType::kInt8, Bytes{1}), "1 bytes, not 2");
  engine.SetWeights(DataType::kInt8, Bytes{1, 7});
  EXPECT_ERROR(Multiply(engine, 4, std::vector<float>(8)), "up to 3 rows, not 4");
  std::vector<int32_t> sums(1);
  EXPECT_ERROR(engine.Run(1, std::vector<int8_t>(2), sums), "need the precision int8");
}

class Sync : public testing::TestWithParam<Precision> {
 protected:
  static constexpr int kDepth = 128, kColumns = 256;

  Sync() { engine_.SetWeights(DataType::kInt8, Bytes(kDepth * kColumns, 1)); }

  // To the NPU, and then from it.
  std::pair<SyncCounters, SyncCounters> Cost(int rows) {
    const Syncing& syncing = sim_->syncing();
    const SyncCounters in = syncing.counters(Syncing::kToDevice),
                       out = syncing.counters(Syncing::kToHost);
    EXPECT_THAT(Multiply(engine_, rows, std::vector<float>(rows * kDepth, 127)),
                testing::Each(127 * kDepth));
    return {syncing.counters(Syncing::kToDevice) - in, syncing.counters(Syncing::kToHost) - out};
  }

  std::unique_ptr<Device> sim_ = OpenDevice("sim");
  MatmulEngine engine_{*sim_, GetParam(), {1, 16, kDepth, kColumns}};
  const uint64_t row_bytes_ = engine_.terms() * engine_.layout().left_row_bytes();
};

TEST_P(Sync, OneRowOfSixteenTakesASixteenthInAsManyCalls) {
  for (const int rows : {16, 1}) Cost(rows);
  for (const int rows : {16, 1, 1, 16}) {
    const auto [in, out] = Cost(rows);
    EXPECT_EQ(in.bytes, rows * row_bytes_);
    EXPECT_EQ(out.bytes, rows * engine_.terms() * kColumns * 4u);
    EXPECT_EQ(in.calls + out.calls, 2u);
  }
  sim_->syncing().whole = true;
  const auto [in, out] = Cost(1);
  EXPECT_GE(in.bytes, 16 * row_bytes_);
  EXPECT_GE(out.bytes, 16u * kColumns * 4);
  EXPECT_EQ(in.calls + out.calls, 2u);
}

TEST_P(Sync, PadRowsAreClearedOnlyAfterATallerLaunch) {
  Cost(9);
  EXPECT_EQ(Cost(10).first.calls, 1u);
  const int terms = engine_.terms();
  Cost(16);
  EXPECT_EQ(Cost(9).first.calls, 2u);
  const Bytes input = engine_.DumpInput();
  for (const ByteRange& pad : engine_.layout().LeftRanges(9 * terms, 16 * terms)) {
    EXPECT_THAT(ToBytes(ByteView(input).subspan(pad.offset, pad.size)), testing::Each(0));
  }
  // In a cube, nine rows reach into three of each plane's four lines, and 18 into five of eight.
  const SyncCounters again = Cost(9).first;
  EXPECT_EQ(again.calls, 1u);
  EXPECT_EQ(again.bytes, (GetParam() == Precision::kFp16 ? 9 : terms == 2 ? 10 : 12) * row_bytes_);
}

INSTANTIATE_TEST_SUITE_P(EachPrecision, Sync, testing::ValuesIn(kPrecisions));

TEST(View, ReachesOnlyWhatItDeclares) {
  const auto sim = OpenDevice("sim");
  const auto buffer = sim->CreateBuffer(1000);
  buffer->Write(64, {{0, 10}, {300, 100}}, [](const WriteView& view) {
    view.At(310, 90)[89] = 7;
    EXPECT_ERROR(view.At(5, 6), "outside the view");
    EXPECT_ERROR(view.At(299, 2), "outside the view");
  });
  EXPECT_EQ(sim->syncing().counters(Syncing::kToDevice).bytes, 64u + 192);
  EXPECT_EQ(buffer->CopyOut()[463], 7);
  const uint64_t calls = sim->syncing().counters(Syncing::kToHost).calls;
  buffer->Read(0, Ranges(),
               [](const ReadView& view) { EXPECT_ERROR(view.At(0, 1), "outside the view"); });
  EXPECT_EQ(sim->syncing().counters(Syncing::kToHost).calls, calls);
  EXPECT_ERROR(buffer->Read(0, {{8, 8}, {0, 8}}, [](const ReadView&) {}), "do not ascend");
  EXPECT_ERROR(buffer->Read(990, {{8, 8}}, [](const ReadView&) {}), "outside a buffer");
}

TEST(Canary, CatchesAJobThatWroteNothing) {
  class Lazy : public ForwardingDevice {
   public:
    using ForwardingDevice::ForwardingDevice;
    JobResult Run(const Job& job) override {
      return idle ? JobResult{JobStatus::kDone} : ForwardingDevice::Run(job);
    }
    bool idle = false;
  };
  const auto sim = OpenDevice("sim");
  Lazy device(*sim);
  const Graph graph = RandomNetwork(3, 24);
  const Program program = Compile(graph, {.reuse_memory = true});
  const std::vector<Bytes> inputs = NoiseInputs(graph, 1),
                           expected = Session(device, program).Run(inputs);
  setenv("ROCKET_CANARY", "1", 1);
  Session session(device, program);
  MatmulEngine engine(device, Precision::kFp16, {1, 1, 1, 1});
  engine.SetWeights(DataType::kInt8, Bytes{3});
  EXPECT_EQ(Multiply(engine, 1, {2})[0], 6);
  unsetenv("ROCKET_CANARY");
  EXPECT_TRUE(session.Run(inputs) == expected);
  device.idle = true;
  EXPECT_ERROR(Multiply(engine, 1, {2}), "wrote nothing");
  EXPECT_ERROR(session.Run(inputs), "wrote nothing");
}

TEST(Products, OfQuantisedTensorsAreWithinOneAlsoFromAFile) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int batch = random.Between(1, 3), rows = random.Between(1, 40),
              columns = random.Between(8, 90);
    const int depth = random.Between(8, seed % 8 == 0 ? 9000 : 90);
    const bool transposed = random.Flip();
    BranchingNetwork net(seed, random.Flip() ? DataType::kInt8 : DataType::kUint8);
    const Shape right = {seed % 3 == 0 ? 1 : batch, transposed ? columns : depth,
                         transposed ? depth : columns};
    const TensorId a = net.Input({batch, rows, depth}),
                   b = seed % 2 == 0 ? net.Constant(right) : net.Input(right);
    Graph graph = net.Finish({});
    const float scale = graph.tensors[b].quantization.scale() * 10 * std::sqrt(depth);
    graph.outputs = {graph.Combine(MatMul{transposed}, {a, b},
                                   {"y", DataType::kInt8, {batch, rows, columns}, {{scale}, {5}}})};
    const Program program = DecodeProgram(EncodeProgram(Compile(graph)), DecoderFor);
    EXPECT_EQ(program.placements[0].route, "as a matmul in int8");
    ExpectWithinOne(ScoreOnSim(graph, program));
  }
}

}  // namespace
}  // namespace rocket
