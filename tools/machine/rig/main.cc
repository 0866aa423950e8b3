// SPDX-License-Identifier: MIT
// The command line of `rocket-rig`, which exists only in the test machine.
#include <CLI/CLI.hpp>
#include <iostream>

#include "selftests/driver/cases.h"
#include "tools/machine/rig/rig.h"
#include "userspace/base/error.h"

namespace rocket::selftest::rig {
namespace {

int Run(const Cases& cases) { return RunCases(cases, *OpenNode(), std::cout) ? 0 : 1; }

Cases Chosen(const std::vector<std::string>& patterns) {
  Cases all, chosen;
  for (const Cases& some :
       {DriverCases(*OpenNode()->info().chip), MishapCases(), LimitCases(), WaitingCases()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  for (const std::string& pattern : patterns) {
    const Cases some = Matching(all, pattern);
    Require(!some.empty(), "no case matches '{}'", pattern);
    chosen.insert(chosen.end(), some.begin(), some.end());
  }
  return chosen;
}

int Main(int argc, char** argv) {
  CLI::App app("Tests rocket.ko with the help of the test machine.", "rocket-rig");
  app.require_subcommand(1);
  std::vector<std::string> patterns;
  std::string text;
  int clients = 8, count = 10000, status = 0;
  uint64_t seed = 1;
  const auto add_case = [&](const char* name, const char* help, std::function<void(Context&)> run) {
    return app.add_subcommand(name, help)
        ->callback([&status, one = Case{name, help, std::move(run)}] { status = Run({one}); });
  };

  app.add_subcommand("set", "Change the model's settings")
      ->callback([&] { Set(text); })
      ->add_option("SETTINGS", text)
      ->required();
  app.add_subcommand("cases", "Run cases: rocket-test's driver.*, rig.*, big.*, steady.* or rail.*")
      ->callback([&] { status = Run(Chosen(patterns)); })
      ->add_option("PATTERN", patterns)
      ->required();
  app.add_subcommand("load", "Run jobs until killed, and add a byte to FILE for each")
      ->callback([&] { status = KeepBusy(text); })
      ->add_option("FILE", text)
      ->required();
  CLI::App* stress = add_case("stress", "Clients with hangs, faults, lost interrupts and SIGKILL",
                              [&](Context& context) { Stress(context, clients, count, seed); });
  stress->add_option("--clients", clients)->check(CLI::Range(1, 64));
  stress->add_option("--jobs", count)->check(CLI::PositiveNumber);
  stress->add_option("--seed", seed);
  CLI::App* fuzz = add_case("fuzz", "Seeded random ioctl calls",
                            [&](Context& context) { Fuzz(context, count, seed); });
  fuzz->add_option("--calls", count)->check(CLI::PositiveNumber);
  fuzz->add_option("--seed", seed);
  add_case("fail-each", "Fail each allocation once", FailEachAllocation);
  add_case("streams", "Register each task of FILE",
           [&](Context& context) { CheckStreams(context, text); })
      ->add_option("FILE", text)
      ->required();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return status;
}

}  // namespace
}  // namespace rocket::selftest::rig

int main(int argc, char** argv) {
  try {
    return rocket::selftest::rig::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "rocket-rig: error: " << error.what() << '\n';
    return 2;
  }
}
