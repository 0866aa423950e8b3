// SPDX-License-Identifier: MIT
// The command line of `rocket-test`.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "selftests/driver/cases.h"
#include "selftests/reporter.h"
#include "selftests/steered_device.h"
#include "selftests/suites.h"
#include "selftests/system_facts.h"
#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"
#include "userspace/base/version.h"
#include "userspace/device/open.h"

namespace rocket::selftest {
namespace {

enum ExitStatus { kPassed = 0, kFailed = 1, kBadUsage = 2, kSkipped = 4 };

constexpr int kMaxSweepChannels = 8192;

struct Options {
  std::string device;
  std::optional<int> core;
  std::vector<int> channels{56, 88, 120, 20, 50, 60, 90, 114, 1001};
  bool list = false;
  bool probe = false;
  std::string report;
  std::string pattern;
};

// The cases that hang a core come last, so that a board which does not recover has said the rest.
Cases Plan(const DeviceInfo& device, const Options& options) {
  const std::vector<int> cores = options.core ? std::vector{*options.core} : device.cores;
  const ChipSuites suites = SuitesFor(*device.chip);
  if (options.probe) return suites.probe_cases(cores.at(0), options.pattern, options.list);
  const bool has_extensions = std::count(device.features.begin(), device.features.end(), "cmdbuf");
  const Cases driver = has_extensions && !options.core ? DriverCases(*device.chip) : Cases();
  Cases cases;
  for (const int core : cores) {
    AddSweep(cases, core, options.channels);
    AddLayers(cases, core);
    AddOperators(cases, core);
    AddTransformers(cases, core);
    AddTuned(cases, core, suites.tuned);
    AddHalves(cases, core, *device.chip);
    suites.add_findings(cases, core);
  }
  if (!options.core) AddAllCores(cases);
  const auto hanging = std::find_if(driver.begin(), driver.end(), std::mem_fn(&Case::hangs));
  cases.insert(cases.end(), driver.begin(), hanging);
  for (const int core : cores) suites.add_recovery(cases, core);
  cases.insert(cases.end(), hanging, driver.end());
  return Matching(cases, options.pattern);
}

int Run(const Options& options) {
  const bool reports = !options.report.empty();
  TestReport start;
  if (reports) start = {SystemFacts(), DeviceTreeFacts("/sys/firmware/devicetree/base")};
  // A pass on the sim says nothing of a board, so only a list of the cases falls back to it.
  std::string why_sim;
  std::unique_ptr<Device> device;
  try {
    device = OpenDevice(options.device, options.list ? &why_sim : nullptr);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDevice) throw;
    std::cout << "KTAP version 1\n1..0 # SKIP " << Printable(error.what()) << '\n';
    std::cerr << "rocket-test: nothing was tested; --device sim tests the simulator instead\n";
    start.system["no device"] = error.what();
    if (reports) SaveTestReport(options.report, start);
    return kSkipped;
  }
  Require(device->info().has_npu(), "the device cpu has no NPU to test");
  if (device->info().parallel_files > 1 && !device->info().is_sim)
    device = SteerByCore(std::move(device));
  if (options.core) device->RequireCore(*options.core);
  const DeviceInfo& info = device->info();
  const Cases cases = Plan(info, options);
  Require(!cases.empty(), "no case for {} matches '{}'; --list shows them all", info.name,
          options.pattern);

  if (options.list) {
    for (const Case& one : cases) std::cout << fmt::format("{:38} {}\n", one.name, one.description);
    return kPassed;
  }
  start.system["device"] = info.name;
  start.system["cores"] = fmt::format("{}", fmt::join(info.cores, ", "));
  const auto reporter = reports ? std::make_unique<Reporter>(options.report, start) : nullptr;

  std::cout << "KTAP version 1\n";
  std::cout << "# device: " << Printable(info.name)
            << (info.is_sim ? ", a model of the NPU; the driver's cases need a node\n" : "\n");
  const bool passed = RunCases(cases, *device, std::cout, reporter.get());
  if (reporter) reporter->Finish();
  return passed ? kPassed : kFailed;
}

int Main(int argc, char** argv) {
  CLI::App app("Checks each NPU core against exact CPU arithmetic, and the driver's ioctls.",
               "rocket-test");
  Options options;
  app.add_option(
      "--device", options.device,
      "auto, sim, sim:CHIP or a /dev/accel node; the default is $ROCKET_DEVICE, else auto, which "
      "needs an NPU");
  app.add_option("--core", options.core, "Only this core's cases");
  app.add_option("--channels", options.channels, "The output channel counts of the sweep")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(1, kMaxSweepChannels))
      ->capture_default_str();
  app.add_flag("--probe", options.probe, "Run the experiments that settle open questions instead");
  app.add_option("--report", options.report, "Save the results, and each failed job, in this file")
      ->type_name("FILE");
  app.set_version_flag("--version", kVersion);
  app.add_flag("--list", options.list, "Name the cases and run none");
  app.add_option("PATTERN", options.pattern, "Only cases whose name has this part, or a glob");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kPassed : kBadUsage;
  }
  ProtectInputs();
  return Run(options);
}

}  // namespace
}  // namespace rocket::selftest

int main(int argc, char** argv) {
  try {
    return rocket::selftest::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "rocket-test: error: " << rocket::Printable(error.what()) << '\n';
    const bool is_ours = dynamic_cast<const rocket::Error*>(&error) != nullptr;
    return is_ours ? rocket::selftest::kBadUsage : rocket::selftest::kFailed;
  }
}
