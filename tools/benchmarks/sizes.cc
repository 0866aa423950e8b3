// SPDX-License-Identifier: MIT
// Measures what a new size of a model's inputs costs, and the memory over many sizes:
//
//   sizes [--idle] MODEL COUNT INPUT...
//
// An INPUT is a shape, such as 1x3x32-960/32x32-960/32, where a range with its step is drawn anew
// for each run. Inputs get the same size from the same range on the same axis. Its values are 0 and
// 1, unless they are listed, as in 3=0.6,1,0.8. The value n stands for the size last drawn.
// With --idle the sim skips the NPU's jobs, which will do if the data decides no size.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <map>
#include <sstream>
#include <utility>

#include "userspace/base/random.h"
#include "userspace/device/forwarding_device.h"
#include "userspace/device/open.h"
#include "userspace/runtime/accuracy.h"
#include "userspace/runtime/model_session.h"

namespace rocket {
namespace {

constexpr size_t kTimedSizes = 12;

class IdleDevice : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;

  JobResult Run(const Job& job) override { return {JobStatus::kDone, 0, job.tasks.size()}; }
};

double CpuMilliseconds() { return 1e3 * std::clock() / CLOCKS_PER_SEC; }

double ResidentMebibytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmRSS:";) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes / 1024;
}

std::vector<std::string> Parts(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

struct Frame {
  Frame(const Model& model, std::span<const std::string> descriptions, Random& random) {
    std::map<std::pair<size_t, std::string>, int> drawn;
    int latest = 0;
    for (const std::string& description : descriptions) {
      const std::vector<std::string> parts = Parts(description, '=');
      Tensor tensor{"", model.inputs().at(shapes.size()).type};
      for (const std::string& size : Parts(parts.at(0), 'x')) {
        const std::vector<std::string> stepped = Parts(size, '/'), ends = Parts(stepped.at(0), '-');
        const int least = std::stoi(ends.at(0)), most = std::stoi(ends.back());
        const int step = stepped.size() > 1 ? std::stoi(stepped[1]) : 1;
        const bool is_range = ends.size() > 1;
        if (is_range) {
          const int fresh = least + step * random.Between(0, (most - least) / step);
          latest = drawn.try_emplace({tensor.shape.size(), size}, fresh).first->second;
        }
        tensor.shape.push_back(is_range ? latest : least);
      }
      const auto listed = [&](size_t i) {
        const std::string value = Parts(parts[1], ',').at(i);
        return value == "n" ? latest : std::stod(value);
      };
      data.push_back(parts.size() > 1 ? Generate(tensor, listed) : NoiseInputs({&tensor, 1}, 1)[0]);
      shapes.push_back(tensor.shape);
    }
  }

  std::vector<Shape> shapes;
  std::vector<Bytes> data;
};

// The CPU time of one run, in milliseconds.
struct Times {
  double compiling = 0;  // This includes importing and loading.
  double allocating = 0;
  double running = 0;
};

Times TimeRun(const Model& model, const Frame& frame) {
  Times times;
  std::vector<Bytes> slots = frame.data;
  double last = CpuMilliseconds();
  const auto lap = [&] {
    const double now = CpuMilliseconds();
    return now - std::exchange(last, now);
  };
  model.RunStages(frame.shapes, [&](const Stage& stage) {
    times.compiling += lap();
    if (stage.loaded) {
      Session session(stage.loaded);
      times.allocating += lap();
      for (Bytes& output :
           session.Run(Transformed(stage.sources, [&](size_t slot) { return slots[slot]; })))
        slots.push_back(std::move(output));
    }
    times.running += lap();
    return stage.answer ? ByteView(slots[*stage.answer]) : ByteView();
  });
  return times;
}

void Measure(const Model& model, size_t count, bool idle,
             std::span<const std::string> descriptions) {
  Random random(1);
  std::vector<Times> runs;
  for (size_t i = 0; i < kTimedSizes && i < count; ++i) {
    const size_t before = model.compiles();
    const Times times = TimeRun(model, Frame(model, descriptions, random));
    if (i == 0)
      fmt::print("the first size: {:.1f} ms, {} stage(s)\n", times.compiling, model.compiles());
    if (i > 0 && model.compiles() > before) runs.push_back(times);
  }
  Require(!runs.empty(), "there was no second size");
  for (const auto& [name, part] : {std::pair("compiling", &Times::compiling),
                                   {"allocating", &Times::allocating},
                                   {"running", &Times::running}}) {
    std::ranges::sort(runs, {}, part);
    fmt::print("{} for {} new sizes: median {:.1f} ms, most {:.1f} ms\n", name, runs.size(),
               runs[runs.size() / 2].*part, runs.back().*part);
  }
  ModelSession session(model);
  double most = 0;
  for (size_t run = 1; count > kTimedSizes && run <= count; ++run) {
    const Frame frame(model, descriptions, random);
    // A ModelSession would find the idle NPU's results wrong, and move every layer to the CPU.
    if (idle) {
      TimeRun(model, frame);
    } else {
      session.Run(std::vector<ByteView>(frame.data.begin(), frame.data.end()), frame.shapes);
    }
    most = std::max(most, ResidentMebibytes());
    if (run % (count / 5) != 0) continue;
    fmt::print("to run {}: {} compiles, at most {:.0f} MiB resident\n", run, model.compiles(),
               std::exchange(most, 0));
  }
}

}  // namespace
}  // namespace rocket

int main(int argc, char** argv) try {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool idle = std::erase(arguments, "--idle") > 0;
  rocket::Require(arguments.size() > 2, "usage: sizes [--idle] MODEL COUNT INPUT...");
  const auto sim = rocket::OpenDevice("sim");
  rocket::IdleDevice idle_sim(*sim);
  rocket::Model model(rocket::SourceFile(arguments[0]), {}, {.reuse_memory = true});
  model.CopyFile();
  model.Load(idle ? idle_sim : *sim);
  rocket::Measure(model, std::stoul(arguments[1]), idle, std::span(arguments).subspan(2));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
