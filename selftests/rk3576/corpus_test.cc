// SPDX-License-Identifier: MIT
// Compares our tasks with those of generators that boards have run, and with what a board computed.
#include <cmath>
#include <filesystem>
#include <set>

#include "selftests/rk3576/probes/dpu_tasks.h"
#include "userspace/base/checksum.h"
#include "userspace/base/file.h"
#include "userspace/base/half.h"
#include "userspace/base/testing.h"
#include "userspace/frontends/model.h"
#include "userspace/ir/reference.h"
#include "userspace/lab/replay/job_folder.h"
#include "userspace/npu/chips.h"
#include "userspace/npu/rk3576/tasks.h"
#include "userspace/runtime/submit.h"
#include "userspace/runtime/testing.h"

namespace rocket::selftest::rk3576 {
namespace {

class ProbeTasks : public CorpusTest {
 protected:
  void ExpectEqualBut(const Program& ours, const std::string& job,
                      const std::set<const hw::Field*>& free) const {
    const std::string file = JobFileOf(Path("jobs/" + job));
    const TaskFields theirs = DecodeTasks(ToProgram(LoadJobFolder(file, ReadJson(file))))[0];
    const TaskFields task = DecodeTasks(ours)[0];
    ASSERT_EQ(task.blocks(), theirs.blocks());
    EXPECT_EQ(task.table_entries().size(), theirs.table_entries().size());
    for (const hw::Register& reg : kRegisters.all) {
      for (const hw::Field* field : reg.fields) {
        if (field->encoding == hw::Encoding::kAddress || free.contains(field)) continue;
        EXPECT_EQ(task[*field], theirs[*field]) << field->name;
      }
    }
  }
};

TEST_F(ProbeTasks, TheTableLoadDiffersOnlyInItsEntries) {
  ExpectEqualBut(RampThroughTable([](int x) { return x; }, true).program, "lut/elu_c32_8x32",
                 {&dpu::kLutEntry});
}

TEST_F(ProbeTasks, TheAddDiffersOnlyInItsSizesAndGains) {
  ExpectEqualBut(AddOfRamps(0).program, "elementwise/one_operand_c48_16x16",
                 {&dpu::kWidth, &dpu::kWriterWidth, &rdma::kWidth, &dpu::kHeight,
                  &dpu::kWriterHeight, &rdma::kHeight, &dpu::kChannels, &dpu::kWriterChannels,
                  &rdma::kChannels, &dpu::kGroupStride, &rdma::kEwGroupStride, &dpu::kEwOffset,
                  &dpu::kEwScale, &dpu::kOutputShift, &dpu::kOutputOffset});
}

// The checksums were worked out, apart from this code, from the layouts and register values that
// other stacks have run on boards.
TEST(Fp16, HasTheBytesOfAWorkedExample) {
  const MatmulLayout layout =
      MatmulLayout::For(hw::DefaultChip(), Precision::kFp16, {1, 3, 160, 80});
  Bytes x(layout.left_bytes()), w(layout.right_bytes());
  const auto fill = [](Bytes& bytes, auto value) {
    return [&bytes, value](size_t offset, size_t in_row, size_t size) {
      for (size_t i = 0; i < size; i += 2)
        Store(bytes, offset + i, ToHalf(value(static_cast<int>(in_row + i) / 2)));
    };
  };
  for (int m = 0; m < 3; ++m)
    layout.ForLeftRow(0, m, fill(x, [=](int k) { return ((37 * m + 11 * k) % 61 - 30) / 16.0; }));
  for (int n = 0; n < 80; ++n)
    layout.ForRightRow(0, n, fill(w, [=](int k) { return ((13 * n + 7 * k) % 101 - 50) / 32.0; }));
  EXPECT_EQ(Crc32(x), 0x0f95205cu);
  EXPECT_EQ(Crc32(w), 0x7f3f9e71u);

  const NpuStep step{{EncodeMatmul({layout, 3, {0}, {1}, {2}}, {})}, false};
  std::vector<uint64_t> words = step.tasks.at(0).words;
  for (const auto& [word, target] : step.tasks[0].relocations)
    words[word] |= uint64_t{0x10000} << target.buffer << 16;
  std::ranges::copy(DecoderFor(hw::DefaultChip()).Trailer(step.tasks[0], std::nullopt),
                    std::back_inserter(words));
  EXPECT_EQ(Crc32(ToBytes(words)), 0x1206aee8u);

  const auto sim = OpenDevice("sim");
  const auto left = sim->CreateBuffer(x.size()), right = sim->CreateBuffer(w.size()),
             sums = sim->CreateBuffer(960);
  left->CopyIn(x);
  right->CopyIn(w);
  Submit(*sim, step, std::vector{left.get(), right.get(), sums.get()}, {}).Run();
  EXPECT_EQ(Crc32(sums->CopyOut()), 0x4d4038a6u);
}

using Corpus = CorpusTest;

Program AsTheBoardRanIt(Graph graph, const Json& settings) {
  // An early driver lifted by 128, whatever the zero point, and took the rest off with the offset.
  int32_t& zero_point = graph.tensors[graph.outputs[0]].quantization.zero_points[0];
  const int lift = settings["early_driver"] == true ? 128 : zero_point;
  const int offset = std::exchange(zero_point, lift) - lift - 128;
  auto& conv = graph.operators[0].kind.Get<Convolution>();
  conv.activation = Activation::kNone;
  Bytes& biases = graph.tensors[conv.bias.value_or(-1)].data.Edit();
  for (size_t at = 0; at < biases.size(); at += 4) {
    Store<int32_t>(biases, at, Load<int32_t>(biases, at) + settings["bias_delta"].get<int>());
  }
  Program program = Compile(graph, {ChannelForm::kTrueCount, OutputForm::kFloorWithLift});
  PatchField(program, dpu::kOutputOffset, offset);
  if (settings["out_cvt_scale"].is_null()) {
    // Some logs omit the multiplier. That driver truncated it to 15 bits and added 1.
    const double gain = double{graph.tensors[graph.inputs[0]].quantization.scale()} *
                        graph.tensors[conv.weights].quantization.scale() /
                        graph.tensors[graph.outputs[0]].quantization.scale();
    PatchField(program, dpu::kOutputMultiplier, std::ldexp(gain, 14 - std::ilogb(gain)) + 1);
  } else {
    PatchField(program, dpu::kOutputMultiplier, settings["out_cvt_scale"]);
    PatchField(program, dpu::kOutputShift, settings["out_cvt_shift"]);
  }
  return program;
}

// The board ran these layers in the lifted form. Given that driver's multiplier, our compiler and
// the sim must give the board's own values and counts.
TEST_F(Corpus, LayersGiveWhatTheBoardGave) {
  int layers = 0;
  for (const auto& file : std::filesystem::directory_iterator(Path("silicon"))) {
    if (file.path().extension() != ".json") continue;
    const Json record = Json::parse(ReadFile(file.path()));
    if (record["kind"] != "layer") continue;
    SCOPED_TRACE(file.path());
    const Graph graph = LoadModel(Path(record["model"]));
    Bytes input(graph.tensors[graph.inputs[0]].bytes());
    const size_t step = record["input"]["step"], modulus = record["input"]["modulus"];
    for (size_t i = 0; i < input.size(); ++i) input[i] = i * step % modulus;

    const Program program = AsTheBoardRanIt(graph, record["settings"]);
    const Bytes output = Session(*OpenDevice("sim"), program).Run({input})[0];

    const Json& board = record["output"];
    const Tensor& tensor = graph.tensors[graph.outputs[0]];
    for (const Json& sample : board["samples"]) {
      size_t pixel = sample["y"].get<size_t>() * tensor.width() + sample["x"].get<size_t>();
      for (const Json& value : sample["npu"]) {
        EXPECT_EQ(output[pixel++ * tensor.channels() + sample["channel"].get<size_t>()], value);
      }
    }
    EXPECT_EQ(std::set<uint8_t>(output.begin(), output.end()).size(), board["distinct"]);
    EXPECT_EQ(*std::min_element(output.begin(), output.end()), board["min"]);
    EXPECT_EQ(*std::max_element(output.begin(), output.end()), board["max"]);
    if (!board["equal_to_exact"].is_null()) {
      reference::Score score(tensor);
      score.Add(output, reference::Evaluate(graph, graph.operators[0], input));
      EXPECT_EQ(std::lround(score.IdenticalShare() * output.size()), board["equal_to_exact"]);
    }
    ++layers;
  }
  RecordProperty("layers", layers);
  EXPECT_GT(layers, 0);
}

}  // namespace
}  // namespace rocket::selftest::rk3576
