// SPDX-License-Identifier: MIT
// Compares our tasks with those of generators that boards have run, and with what a board computed.
#include <cmath>
#include <filesystem>
#include <set>

#include "selftests/rk3576/probes/dpu_tasks.h"
#include "userspace/base/file.h"
#include "userspace/base/testing.h"
#include "userspace/frontends/model.h"
#include "userspace/hw/rk3576/command.h"
#include "userspace/ir/reference.h"
#include "userspace/lab/replay/job_folder.h"
#include "userspace/npu/rk3576/patch.h"
#include "userspace/program/task_fields.h"
#include "userspace/runtime/testing.h"

namespace rocket::selftest::rk3576 {
namespace {

namespace dpu = hw::rk3576::dpu;
namespace rdma = hw::rk3576::dpu_rdma;

class ProbeTasks : public CorpusTest {
 protected:
  void ExpectEqualBut(const Program& ours, const std::string& job,
                      const std::set<const hw::Field*>& free) const {
    const std::string file = JobFileOf(Path("jobs/" + job));
    const TaskFields theirs = DecodeTasks(ToProgram(LoadJobFolder(file, ReadJson(file))))[0];
    const TaskFields task = DecodeTasks(ours)[0];
    ASSERT_EQ(task.blocks(), theirs.blocks());
    EXPECT_EQ(task.table_entries().size(), theirs.table_entries().size());
    for (const hw::Register& reg : hw::rk3576::kRegisters.all) {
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

using Corpus = CorpusTest;

Program AsTheBoardRanIt(Graph graph, const Json& settings) {
  // An early driver lifted by 128, whatever the zero point, and took the rest off with the offset.
  int32_t& zero_point = graph.tensors[graph.outputs[0]].quantization.zero_points[0];
  const int lift = settings["early_driver"] == true ? 128 : zero_point;
  const int offset = std::exchange(zero_point, lift) - lift - 128;
  auto& conv = std::get<Convolution>(graph.operators[0].kind);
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
