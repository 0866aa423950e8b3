// SPDX-License-Identifier: MIT
// Runs a probe's controls and trials.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "selftests/rk3576/suites.h"
#include "userspace/ir/synthetic.h"
#include "userspace/npu/options.h"

namespace rocket::selftest::rk3576 {

// A program with its input, and what it should give.
struct Experiment {
  // The input is noise, and the expected output comes from exact arithmetic.
  explicit Experiment(const Graph& graph, const CompileOptions& options = {});

  Experiment With(const hw::Field& field, int64_t value) const;

  Program program;
  Bytes input;
  Bytes expected;
  int tolerance = 1;
};

// Returns a layer whose output zero point is the lowest value, so that the output floor cannot
// affect it.
Graph ProbeLayer(Shape input, LayerSpec spec);

// Returns an int8 layer of 32 channels whose sums are 0 to 255, each times `weight`. Its gain is 1,
// and its output is the sum less 128. A probe patches that, and says what to expect with Expect().
Experiment Ramp(int weight = 1, bool depthwise = false);

// Returns the ramp, expecting that each of its steps, 0 to 255, becomes `result` and is saturated.
Experiment Expect(Experiment ramp, const std::function<int64_t(int)>& result);

struct Trial {
  bool done;
  bool right;
  bool untouched;
  bool interrupted;
  Bytes output;

  bool passed() const { return done && right; }
};

class Bench {
 public:
  Bench(Context& context, int core) : context_(context), core_(core) {}

  // Fails unless the experiment passes.
  void Control(const std::string& label, const Experiment& experiment);

  // After a hang, fails unless the latest control passes again.
  Trial Try(const std::string& label, const Experiment& experiment);

  // Try() consists of these two steps.
  Trial Run(const std::string& label, const Experiment& experiment);
  bool Recovers();

 private:
  Context& context_;
  int core_;
  std::optional<Experiment> control_;
};

// Whether no element of two int8 tensors differs by more than `tolerance`.
bool Within(ByteView a, ByteView b, int tolerance);

}  // namespace rocket::selftest::rk3576
