// SPDX-License-Identifier: MIT
// Times a model on the device "cpu" with one thread: whole runs, and then each operator by itself
// on the values that a run gave it. tools/models/cpu_speed.py reads the JSON that it prints.
#include <ctime>
#include <utility>

#include "userspace/base/file.h"
#include "userspace/base/json.h"
#include "userspace/cpu/operators.h"
#include "userspace/cpu/threads.h"
#include "userspace/device/open.h"
#include "userspace/ir/npy.h"
#include "userspace/runtime/model_session.h"

namespace rocket {
namespace {

double CpuMicroseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

// The first run packs weights and touches memory, so it is never the least.
double LeastTime(int runs, auto work) {
  double least = HUGE_VAL;
  for (int run = 0; run <= runs; ++run) {
    const double start = CpuMicroseconds();
    work();
    least = std::min(least, CpuMicroseconds() - start);
  }
  return least;
}

Json TimeOperator(Session& session, const Operator& op, const Operator* before, int runs) {
  const std::vector<Tensor>& tensors = session.program().tensors;
  const auto read = [&](TensorId id) { return session.ReadTensor(id); };
  const std::vector<Bytes> inputs = Transformed(op.inputs, read);
  std::vector<Bytes> outputs = Transformed(op.outputs, read);
  const std::vector<ByteView> views(inputs.begin(), inputs.end());
  const std::vector<ByteSpan> spans(outputs.begin(), outputs.end());
  cpu::PackedWeights packed;
  const auto shape = [&](TensorId id) { return Describe(tensors[id].shape); };
  return {{"operator", NameIn(tensors, op)},
          {"reads", Transformed(TensorsRead(op), shape)},
          {"writes", shape(op.output())},
          {"us", LeastTime(runs, [&] { cpu::Run(tensors, op, views, spans, &packed, before); })}};
}

Json TimeModel(const std::string& path, const std::vector<Bytes>& arrays, int runs,
               int operator_runs) {
  const auto device = OpenDevice("cpu");
  const auto shapes = Transformed(arrays, [](ByteView one) { return ReadNpyHeader(one).shape; });
  Json report{{"operators", Json::array()}};
  for (const bool whole : {true, false}) {
    if ((whole ? runs : operator_runs) == 0) continue;
    Model model(SourceFile(path), {.input_shapes = shapes}, {.reuse_memory = whole});
    Require(arrays.size() == model.inputs().size(), "it takes {} inputs", model.inputs().size());
    model.Load(*device);
    std::vector<Bytes> inputs(arrays.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = DecodeNpy(arrays[i], model.inputs()[i]);
    const std::vector<ByteView> views(inputs.begin(), inputs.end());
    ModelSession session(model);
    const double time = LeastTime(whole ? runs : 0, [&] { session.Run(views); });
    if (whole) report["us"] = time;
    for (Session* stage : whole ? std::vector<Session*>() : session.stages()) {
      const Operator* before = nullptr;
      for (const Step& step : stage->program().steps) {
        const Operator& op = std::get<CpuStep>(step).op;
        report["operators"].push_back(
            TimeOperator(*stage, op, std::exchange(before, &op), operator_runs));
      }
    }
  }
  return report;
}

}  // namespace
}  // namespace rocket

int main(int argc, char** argv) {
  if (argc < 4)
    return std::fputs("usage: cpu-time RUNS OPERATOR_RUNS MODEL [INPUT.npy]...\n", stderr), 2;
  try {
    rocket::cpu::SetThreadCount(1);
    const auto arrays = rocket::Transformed(
        std::span(argv + 4, argv + argc), [](const char* path) { return rocket::ReadFile(path); });
    fmt::print("{}\n",
               rocket::TimeModel(argv[3], arrays, std::stoi(argv[1]), std::stoi(argv[2])).dump());
  } catch (const std::exception& error) {
    return std::fprintf(stderr, "cpu-time: %s\n", error.what()), 1;
  }
}
