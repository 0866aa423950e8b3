// SPDX-License-Identifier: MIT
// The selftests must be able to fail: they run here on devices with faults.
#include <sstream>

#include "selftests/network_check.h"
#include "selftests/suites.h"
#include "userspace/base/testing.h"
#include "userspace/device/forwarding_device.h"
#include "userspace/device/open.h"
#include "userspace/ir/synthetic.h"

namespace rocket::selftest {
namespace {

using testing::HasSubstr;

class FaultyDevice : public ForwardingDevice {
 public:
  using Runner = std::function<JobResult(Device&, Job)>;
  FaultyDevice(Device& inner, Runner runner)
      : ForwardingDevice(inner), inner_(inner), runner_(std::move(runner)) {}
  JobResult Run(const Job& job) override { return runner_(inner_, job); }

 private:
  Device& inner_;
  Runner runner_;
};

std::string FailureReport(const Cases& cases, const FaultyDevice::Runner& runner) {
  const auto sim = OpenDevice("sim");
  FaultyDevice device(*sim, runner);
  std::ostringstream out;
  EXPECT_FALSE(RunCases(cases, device, out));
  return out.str();
}

Cases SweepOnCore1() {
  Cases cases;
  AddSweep(cases, 1, {56});
  return cases;
}

JobResult Healthy(Device& sim, const Job& job) { return sim.Run(job); }

TEST(Selftests, NoticeAJobOnTheWrongCore) {
  const std::string report = FailureReport(SweepOnCore1(), [](Device& sim, Job job) {
    job.core = 0;
    JobResult result = sim.Run(job);
    result.core = 1;
    return result;
  });
  EXPECT_THAT(report, HasSubstr("core 1 raised 0 interrupt(s)"));
  EXPECT_THAT(report, HasSubstr("core 0 raised 1 interrupt(s)"));
  EXPECT_THAT(report, HasSubstr("pass:0 fail:4"));
}

TEST(Selftests, NameTheChannelOfOneWrongByte) {
  const std::string report = FailureReport(SweepOnCore1(), [](Device& sim, const Job& job) {
    JobResult result = sim.Run(job);
    job.writes.back()->Write(3 * 64 * 16 + 7, 1, [](ByteSpan byte) { byte[0] ^= 4; });
    return result;
  });
  EXPECT_THAT(report, HasSubstr("55/56 channels within 1"));
  EXPECT_THAT(report, HasSubstr("wrong channels 55\n"));
  EXPECT_THAT(report, HasSubstr("not ok 4 core1.sweep.oc56.true-count.zp117\n"));
}

TEST(Selftests, AllFailOnADeviceThatComputesNothing) {
  Cases cases = SweepOnCore1();
  AddTransformers(cases, 0);
  AddAllCores(cases);
  const ChipSuites suites = SuitesFor(hw::DefaultChip());
  AddTuned(cases, 0, suites.tuned);
  suites.add_findings(cases, 0);
  suites.add_recovery(cases, 0);
  const auto idle = [](Device&, const Job&) { return JobResult{JobStatus::kDone}; };
  // That one expects stale memory to show, which it does here too.
  std::erase_if(cases, [](const Case& one) { return one.name.ends_with("zero-init.without"); });
  EXPECT_THAT(FailureReport(cases, idle), HasSubstr("pass:0 "));
}

TEST(Selftests, AChannelThatCannotShowAFaultMakesTheCaseInvalid) {
  Graph constant = SweepLayer(20, 117);
  Bytes& weights = constant.tensors[1].data.Edit();
  std::fill_n(weights.begin(), 64, constant.tensors[1].quantization.zero_point());
  const Graph pinned =
      SyntheticNetwork(1, DataType::kUint8, {1, 8, 8, 8}, 0)
          .Convolve({.channels = 4, .output_zero_point = 170, .activation = Activation::kRelu})
          .graph();
  for (const Graph& graph : {constant, pinned}) {
    const Case one{"dull", "", [&](Context& context) { CheckOnCore(context, graph, {}, 0); }};
    EXPECT_THAT(FailureReport({one}, Healthy), HasSubstr("invalid case: the reference of"));
  }
}

TEST(Selftests, AnErrorFailsOneCaseAndTheRestRun) {
  const Cases cases{{"a", "", [](Context&) { Fail(ErrorKind::kDevice, "two\nlines"); }},
                    {"b", "", [](Context&) {}}};
  const std::string report = FailureReport(cases, Healthy);
  EXPECT_THAT(report, HasSubstr("1..2\n# two\\x0alines\n"));
  EXPECT_THAT(report, HasSubstr("not ok 1 a\nok 2 b\n"));
}

TEST(Selftests, ASkipIsNoPassAndHidesNoFailure) {
  const auto skip = [](bool ok) {
    return [ok](Context& context) {
      context.Check(ok, "wrong");
      throw Skip{"no heap"};
    };
  };
  const std::string report =
      FailureReport({{"a", "", skip(true)}, {"b", "", skip(false)}}, Healthy);
  EXPECT_THAT(report, HasSubstr("ok 1 a # SKIP no heap\n"));
  EXPECT_THAT(report, HasSubstr("not ok 2 b\n# Totals: pass:0 fail:1 xfail:0 xpass:0 skip:1"));
}

TEST(Selftests, APatternIsAPartOrAGlob) {
  EXPECT_EQ(Matching(SweepOnCore1(), "").size(), 4u);
  EXPECT_EQ(Matching(SweepOnCore1(), "padded").size(), 2u);
  EXPECT_EQ(Matching(SweepOnCore1(), "core1.*.zp0").size(), 2u);
  EXPECT_EQ(Matching(SweepOnCore1(), "sweep*").size(), 0u);
}

}  // namespace
}  // namespace rocket::selftest
