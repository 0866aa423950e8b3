// SPDX-License-Identifier: MIT
// The compiler and the verifier against Rockchip's compiler and the generators that boards have
// run.
#include <cmath>
#include <set>

#include "userspace/base/file.h"
#include "userspace/base/testing.h"
#include "userspace/lab/evidence/patch.h"
#include "userspace/lab/evidence/stream.h"
#include "userspace/lab/evidence/vendor_program.h"
#include "userspace/lab/replay/job_folder.h"
#include "userspace/lab/rk3576/comparison.h"
#include "userspace/npu/chips.h"
#include "userspace/npu/rk3576/decoder.h"
#include "userspace/program/verify.h"
#include "userspace/runtime/testing.h"

namespace rocket::evidence::rk3576 {
namespace {

using Corpus = CorpusTest;

// Returns the rules that were used.
std::set<std::string> ExpectExplained(const std::string& folder, bool all_supported) {
  std::set<std::string> rules;
  const std::vector<std::string> paths = FindCases(folder);
  EXPECT_FALSE(paths.empty()) << folder;
  for (const std::string& path : paths) {
    for (const PartComparison& part : CompareCase(path)) {
      EXPECT_TRUE(!all_supported || part.unsupported.empty()) << path << ": " << part.unsupported;
      for (const auto& [difference, rule] : part.entries) {
        EXPECT_NE(rule, nullptr) << path << ": " << difference.what;
        if (rule != nullptr) rules.insert(rule->name);
      }
    }
  }
  return rules;
}

TEST_F(Corpus, WithTheVendorsPlanEveryGeometryFieldAndPackedByteIsTheVendors) {
  for (const char* family : {"conv", "pointwise", "depthwise", "first_conv", "conv_f16",
                             "depthwise_f16", "first_conv_f16"}) {
    ExpectExplained(Path("vendor/") + family, true);
  }
  EXPECT_THAT(
      ExpectExplained(Path("vendor"), false),
      testing::IsSubsetOf({"constant-place", "gain-split", "short-table", "same-bounds",
                           "converter-gain", "converter-offset", "unused-address", "unread-row"}));
}

// docs/evidence.md gives these counts.
TEST_F(Corpus, ByDefaultMostGeometriesAreTheVendors) {
  int cases = 0, same = 0;
  for (const char* family : {"conv", "pointwise", "depthwise", "first_conv"}) {
    for (const std::string& path : FindCases(Path("vendor/") + family)) {
      const Json file = ReadJson(path);
      const Case theirs = VendorCase(file);
      const Graph graph = theirs.parts[0].load(theirs).graph;
      const Program program = Compile(graph);
      const std::vector<TaskFields> ours = DecodeTasks(program);
      bool equal = ours.size() == theirs.tasks.size();
      for (size_t i = 0; equal && i < ours.size(); ++i) {
        const Pair pair{{program, ours[i]}, {theirs.program, theirs.tasks[i]}, graph, 0};
        const auto anywhere = [](BufferRef, BufferRef) { return true; };
        for (const Difference& one : DifferencesOfTask(i, pair.ours, pair.theirs, anywhere)) {
          // The vendor's runtime writes that field, which its files leave at 0.
          equal &= one.field == &cna::kRuntimePatch ||
                   (one.field != nullptr && RuleFor(*one.field, pair) != nullptr);
        }
      }
      ++cases;
      same += equal;
    }
  }
  EXPECT_EQ(cases, 101);
  EXPECT_EQ(same, 82);
}

TEST_F(Corpus, TheVendorsNetworksMeetNoHazardOfReuseOrOfAPackedImage) {
  for (const char* name : {"lprnet", "ppocrv4_det"}) {
    const Program program = LoadStream(Path(fmt::format("networks/{}.rknn", name)));
    const std::vector<TaskFields> tasks = DecodeTasks(program);
    ASSERT_EQ(tasks[0][cna::kPackedEnable], 1);
    for (size_t i = 0; i < tasks.size(); ++i) {
      Decoder().FindHazards(program, tasks[i], i > 0 ? &tasks[i - 1] : nullptr,
                            [&](const Finding& found) {
                              SCOPED_TRACE(fmt::format("{}, task {}: {}", name, i, found.message));
                              EXPECT_THAT(found.hazard, testing::Not(testing::AnyOf(22, 23, 24)));
                              EXPECT_FALSE(found.message.starts_with(cna::kContinuesReuse.name));
                            });
    }
  }
}

TEST_F(Corpus, EveryFieldIsAKnownGoodJobsOrExplained) {
  for (const char* family : {"conv_int8", "conv_int8_split", "per_channel", "depthwise", "add",
                             "first_layer", "chain", "matmul_int8", "matmul_int8_charsiu"}) {
    ExpectExplained(Path("jobs/") + family, true);
  }
  ExpectExplained(Path("jobs/pool"), false);
}

// The entries are left out, so any function serves. We pad the channels, and they add 1 to every
// multiplier.
TEST_F(Corpus, ATablesTwoTasksAreAKnownGoodJobs) {
  int cases = 0;
  for (const std::string& path : FindCases(Path("jobs/lut"))) {
    const Json job = ReadJson(JobFileOf(path));
    const Json& op = job["op"];
    if (op["type"] != "activation") continue;
    SCOPED_TRACE(path);
    const auto features = [&](const std::string& side) {
      return FeatureMap("", op["channels"], op["height"], op["width"], op[side + "_scale"],
                        op[side + "_zero_point"]);
    };
    const std::vector<TaskFields> theirs =
        DecodeTasks(ToProgram(LoadJobFolder(JobFileOf(path), job)));
    const std::vector<TaskFields> ours = DecodeTasks(
        Compile(GraphOf(Unary{Unary::Function::kTanh}, features("in"), features("out"))));
    ASSERT_EQ(ours.size(), theirs.size());
    for (size_t i = 0; i < ours.size(); ++i) {
      EXPECT_EQ(ours[i].blocks(), theirs[i].blocks());
      EXPECT_EQ(ours[i].table_entries().size(), theirs[i].table_entries().size());
      for (const hw::Register& reg : kRegisters.all) {
        for (const hw::Field* field : reg.fields) {
          const std::string_view name = field->name;
          const bool holds_entry = name.starts_with("DPU.lut_entry") ||
                                   name.starts_with("DPU.lut_below") ||
                                   name.starts_with("DPU.lut_above");
          if (!ours[i].Enables(*reg.block) || ours[i].Target(*field) || holds_entry) continue;
          int64_t expected = theirs[i][*field];
          if (name.ends_with("channels") && expected == op["channels"])
            expected = RoundUp(expected, kGroupChannels);
          if (field == &dpu::kOutputMultiplier && i == 1) expected -= 1;
          EXPECT_EQ(ours[i][*field], expected) << "task " << i << ": " << name;
        }
      }
    }
    ++cases;
  }
  EXPECT_GT(cases, 0);
}

// The comparison takes the weights' scales and biases from the vendor's tables. Where the floats
// that the vendor was given are known, they check that reading.
TEST_F(Corpus, UnpackedConstantsAreTheFloatsThatTheVendorWasGiven) {
  int cases = 0;
  for (const std::string& path : FindCases(Path("vendor"))) {
    const Json file = ReadJson(path);
    const Json& op = file["graph"]["ops"][0];
    if (file["raw"].is_null() || file["raw"]["source_constants"].size() != 2 ||
        op["op"] != "Conv" || op["dtype"] != "int8") {
      continue;
    }
    SCOPED_TRACE(path);
    const auto floats = [&](int input) {
      const std::string name =
          file["raw"]["source_constants"][op["inputs"][input].get<std::string>()];
      return ReadFile(Path("vendor/" + name));
    };
    const Bytes weights = floats(1), biases = floats(2);
    const Case theirs = VendorCase(file);
    const Graph graph = theirs.parts[0].load(theirs).graph;
    const Tensor& unpacked = graph.tensors[1];
    const bool depthwise = op["groups"] > 1;
    const size_t taps = unpacked.height() * unpacked.width();
    const size_t depth = depthwise ? 1 : unpacked.channels();
    for (size_t i = 0; i < unpacked.elements(); ++i) {
      const size_t channel = i / taps / depth;
      const size_t at = depthwise ? i % taps * unpacked.channels() + channel
                                  : (channel * taps + i % taps) * depth + i / taps % depth;
      const double scale = unpacked.quantization.scale(channel);
      const int steps = Load<int8_t>(unpacked.data, at) - unpacked.quantization.zero_point(channel);
      ASSERT_NEAR(steps, Load<float>(weights, 4 * i) / scale, 1) << i;
      const double bias =
          Load<float>(biases, 4 * channel) / scale / graph.tensors[0].quantization.scale();
      ASSERT_NEAR(Load<int32_t>(graph.tensors[2].data, 4 * channel), bias,
                  1 + std::abs(bias) / 500);
    }
    ++cases;
  }
  EXPECT_GT(cases, 0);
}

// No rule may let a wrong value through: each field in turn is changed in the vendor's program.
TEST_F(Corpus, AChangedFieldIsNotExplained) {
  std::set<std::string> passed;
  for (const char* name : {"pointwise/a_relu", "first_conv/conv64", "depthwise/dw_c16_k3_s1_16"}) {
    const Json file = ReadJson(Path(fmt::format("vendor/{}.json", name)));
    const Case original = VendorCase(file);
    for (const hw::Register& reg : kRegisters.all) {
      if (!original.tasks[0].Enables(*reg.block)) continue;
      for (const hw::Field* field : reg.fields) {
        Case changed = original;
        if (original.tasks[0].Target(*field)) {
          MoveAddress(changed.program, *field, 16);
        } else {
          const uint32_t bit = 1u << (field->low + std::min(field->width - 1, 10));
          PatchRegister(changed.program, *field, original.tasks[0].Whole(*field) ^ bit);
        }
        changed.tasks = DecodeTasks(changed.program);
        ErrorOf([&] {
          if (Compare(changed)[0].verdict() <= Verdict::kExplained) passed.insert(field->name);
        });
      }
    }
  }
  // Saturation makes one case's clamp idle. And a case does not hold its weights' scales or
  // zero points, so those are read through the other two.
  EXPECT_THAT(passed,
              testing::ElementsAre("DPU.bn_control.bn_bypass", "DPU.output_scale.output_multiplier",
                                   "DPU_RDMA.shift_word_address.shift_word_address"));
}

TEST_F(Corpus, NoVendorProgramLeavesItsBuffersOrMeetsAHazard) {
  for (const std::string& path : FindCases(Path("vendor"))) {
    SCOPED_TRACE(path);
    const Json file = ReadJson(path);
    for (const char* plan : {"core0", "core1"}) {
      for (const Finding& finding : Examine(VendorProgram(file, plan), DecoderFor)) {
        // The vendor does use the unreliable average. Not every fp16 task's footprint is known.
        EXPECT_TRUE(finding.hazard == 31 || (finding.kind == Finding::Kind::kUnwritten &&
                                             file["graph"]["ops"][0]["dtype"] != "int8"))
            << finding.message;
      }
    }
    // It may still stall on a value that the sim does not know.
    const auto sim = OpenDevice("sim");
    Session session(*sim, VendorProgram(file, "core0"));
    ErrorOf([&] { session.Run({}); });
    EXPECT_THAT(session.jobs().at(0).cause, testing::Not(testing::ContainsRegex("H[0-9]+:")));
  }
}

TEST_F(Corpus, MovingToTheSecondWindowGivesTheVendorsPlanForCoreOne) {
  int tasks = 0;
  for (const std::string& path : FindCases(Path("vendor"))) {
    const Json file = ReadJson(path);
    Program moved = VendorProgram(file, "core0");
    MoveToSecondWindow(moved);
    const std::vector<TaskFields> ours = DecodeTasks(moved);
    const std::vector<TaskFields> theirs = DecodeTasks(VendorProgram(file, "core1"));
    ASSERT_EQ(ours.size(), theirs.size()) << path;
    for (size_t i = 0; i < ours.size(); ++i, ++tasks) {
      for (const hw::Register& reg : kRegisters.all) {
        EXPECT_EQ(ours[i].Whole(*reg.fields[0]), theirs[i].Whole(*reg.fields[0]))
            << path << ", task " << i << ": " << reg.name;
      }
    }
  }
  EXPECT_GT(tasks, 0);
}

// This is the evidence that each core has a table of its own, and may use it beside the other.
TEST_F(Corpus, ALayerThatTheVendorSplitsLoadsItsTableOnBothCores) {
  int cases = 0;
  for (const std::string& path : FindCases(Path("vendor"))) {
    const Json file = ReadJson(path);
    const auto loads = [&](const char* plan) {
      return std::ranges::any_of(
          DecodeTasks(VendorProgram(file, plan)),
          [](const TaskFields& task) { return !task.table_entries().empty(); });
    };
    cases += !file.at("plans").value("split_second", Json::array()).empty() &&
             loads("split_first") && loads("split_second");
  }
  EXPECT_GE(cases, 13);
}

TEST_F(Corpus, VendorConvolutionsComputeTheirLayerOnTheSimInEitherWindow) {
  int cases = 0;
  for (const char* family : {"conv", "pointwise", "depthwise"}) {
    for (const std::string& path : FindCases(Path("vendor/") + family)) {
      SCOPED_TRACE(path);
      const Json file = ReadJson(path);
      const Case theirs = VendorCase(file);
      const Layer layer = theirs.parts[0].load(theirs);
      const TensorId input = layer.graph.inputs[0], output = layer.graph.outputs[0];
      Program program = theirs.program;
      program.tensors = layer.graph.tensors;
      program.inputs = {input};
      program.outputs = {output};
      const auto groups = [&](TensorId id) { return DivideUp(program.tensors[id].channels(), 16); };
      program.cubes[input] = {layer.input, {groups(input), layer.input_stride}};
      program.cubes[output] = {layer.output, {groups(output), layer.output_stride}};
      program.steps = {PackStep{input}, program.steps[0], UnpackStep{output}};
      ExpectWithinOne(ScoreOnSim(layer.graph, program));
      program.steps[1] = VendorProgram(file, "core1").steps[0];
      ExpectWithinOne(ScoreOnSim(layer.graph, program));
      ++cases;
    }
  }
  EXPECT_GT(cases, 0);
}

}  // namespace
}  // namespace rocket::evidence::rk3576
