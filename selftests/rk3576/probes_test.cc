// SPDX-License-Identifier: MIT
// Each probe must tell its hypotheses apart. The sim plays each of them.
#include <set>
#include <sstream>

#include "selftests/rk3576/probes/probe.h"
#include "userspace/base/testing.h"
#include "userspace/device/forwarding_device.h"
#include "userspace/device/open.h"
#include "userspace/npu/compile.h"
#include "userspace/sim/rk3576/questions.h"

namespace rocket::selftest::rk3576 {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Outcome {
  bool passed;
  std::string text;
};

Outcome RunOn(Device& device, const Cases& cases) {
  std::ostringstream out;
  const bool passed = RunCases(cases, device, out);
  return {passed, out.str()};
}

TEST(Probes, HaveTheSimsQuestionsAndAnswers) {
  std::map<std::string_view, std::vector<std::string_view>> asked, modelled;
  for (const Probe& probe : AllProbes()) {
    for (const Hypothesis& one : probe.hypotheses) asked[probe.name].push_back(one.name);
  }
  for (const sim::Question& question : sim::rk3576::Questions())
    modelled[question.name] = question.answers;
  EXPECT_EQ(asked, modelled);
}

TEST(Probes, FindEachHypothesisAndAreNotMisledByTheOthers) {
  for (const Probe& probe : AllProbes()) {
    for (const Hypothesis& played : probe.hypotheses) {
      const std::string setting = fmt::format("{}={}", probe.name, played.name);
      SCOPED_TRACE(setting);
      const auto device = OpenDevice("sim:" + setting);
      const Outcome all = RunOn(*device, ProbeCases(1, "", probe.may_need_reboot));
      EXPECT_THAT(all.text, HasSubstr("held: " + setting + ","));
      EXPECT_EQ(all.passed, played.breaks == nullptr) << all.text;
      for (const Probe& other : AllProbes()) {
        // That one needs negative results.
        const bool blocked =
            other.name == std::string("shift-ties") && setting.starts_with("floor");
        if (other.name == std::string(probe.name) || other.may_need_reboot || blocked) continue;
        EXPECT_THAT(all.text, HasSubstr(fmt::format("held: {}={}, as assumed", other.name,
                                                    other.hypotheses[0].name)));
      }
    }
  }
}

TEST(Probes, ThatMayNeedARebootRunOnlyByName) {
  EXPECT_EQ(ProbeCases(0, "").size(), AllProbes().size() - 4);
  EXPECT_EQ(ProbeCases(0, "wide").size(), 0u);
  EXPECT_EQ(ProbeCases(0, "*wide-output").size(), 0u);
  EXPECT_EQ(ProbeCases(0, "wide-output").size(), 1u);
  EXPECT_EQ(ProbeCases(0, "probe.pointer-bit-0").size(), 1u);
}

// It computes nothing at all, or nothing after its first hang.
class DyingDevice : public ForwardingDevice {
 public:
  DyingDevice(Device& device, bool dead) : ForwardingDevice(device), dead_(dead) {}
  JobResult Run(const Job& job) override {
    if (dead_) return {JobStatus::kDone};
    JobResult result = ForwardingDevice::Run(job);
    dead_ = result.status != JobStatus::kDone;
    return result;
  }

 private:
  bool dead_;
};

TEST(Probes, ConcludeNothingOnADeadCore) {
  const auto sim = OpenDevice("sim");
  DyingDevice dead(*sim, true);
  const Outcome all = RunOn(dead, ProbeCases(0, "", true));
  EXPECT_THAT(all.text, HasSubstr("pass:0 "));
  EXPECT_THAT(all.text, Not(HasSubstr("held:")));

  DyingDevice dying(*sim, false);
  EXPECT_THAT(RunOn(dying, ProbeCases(0, "ow-src")).text, HasSubstr("did not recover"));
}

TEST(Probes, SurviveABlankJobAfterEachHang) {
  class Groggy : public ForwardingDevice {
   public:
    using ForwardingDevice::ForwardingDevice;
    JobResult Run(const Job& job) override {
      if (std::exchange(hung_, false)) return {JobStatus::kDone};
      JobResult result = ForwardingDevice::Run(job);
      hung_ = result.status != JobStatus::kDone;
      return result;
    }

   private:
    bool hung_ = false;
  };
  const auto sim = OpenDevice("sim");
  Groggy device(*sim);
  EXPECT_TRUE(RunOn(device, ProbeCases(0, "")).passed);
}

// A field that always has the value of the programs that boards have run needs no probe.
TEST(Probes, CoverEachInferredFieldThatTheCompilerVaries) {
  const Program program =
      Compile(SyntheticNetwork(1, DataType::kInt8, {1, 90, 128, 3}, 9)
                  .Convolve({.window = SquareWindow(3, 2), .activation = Activation::kRelu6})
                  .Convolve({.window = SquareWindow(3), .depthwise = true, .scale_spread = 9})
                  .Pool(SquareWindow(2, 2), Padding::kValid)
                  .graph());
  std::set<const hw::Field*> probed;
  for (const Probe& probe : AllProbes()) probed.insert(probe.fields.begin(), probe.fields.end());
  int varied = 0;
  for (const TaskFields& task : DecodeTasks(program)) {
    for (const hw::Register& reg : kRegisters.all) {
      for (const hw::Field* field : reg.fields) {
        if (!task.Enables(*reg.block) || field->evidence < hw::Evidence::kInferred) continue;
        if ((task.Whole(*field) & field->mask()) >> field->low == field->usual) continue;
        EXPECT_TRUE(probed.contains(field)) << field->name;
        ++varied;
      }
    }
  }
  EXPECT_GT(varied, 0);
}

}  // namespace
}  // namespace rocket::selftest::rk3576
