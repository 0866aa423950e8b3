// SPDX-License-Identifier: MIT
// Shows that the bytes which a Session fills in matter, and that they are enough.
#include "selftests/network_check.h"
#include "selftests/suites.h"
#include "userspace/device/poisoned_device.h"

namespace rocket::selftest {
namespace {

// Whether Sessions in memory that held different noise give the bytes of one in fresh memory.
bool IgnoresStaleMemory(Context& context, const Graph& graph, const Program& program, int core) {
  const Bytes fresh = RunOnce(context.device(), graph, program, core);
  for (int seed = 0; seed < 4; ++seed) {
    PoisonedDevice poisoned(context.device(), seed);
    if (RunOnce(poisoned, graph, program, core) != fresh) return false;
  }
  return true;
}

void WithZeroInit(Context& context, int core, const Graph& graph) {
  for (const ChannelForm form : {ChannelForm::kPadded, ChannelForm::kTrueCount}) {
    CheckOnCore(context, graph, {form}, core);
    context.Check(
        IgnoresStaleMemory(context, graph,
                           CompileFor(context, graph, CompileOptions{form}.KeepPlain()), core),
        "the output depends on what the memory held");
  }
}

void WithoutZeroInit(Context& context, int core, const Graph& graph) {
  Program program = CompileFor(context, graph, CompileOptions().KeepPlain());
  program.fills.clear();
  context.Check(!IgnoresStaleMemory(context, graph, program, core), "the poison had no effect");
}

}  // namespace

void AddZeroInit(Cases& cases, int core, const Graph& graph) {
  AddCase(cases, core, "zero-init.with", "Stale memory changes no byte of the output.",
          [=](Context& context, int on) { WithZeroInit(context, on, graph); });
  AddCase(cases, core, "zero-init.without",
          "Without the Session's fills, stale memory changes the output.",
          [=](Context& context, int on) { WithoutZeroInit(context, on, graph); });
}

}  // namespace rocket::selftest
