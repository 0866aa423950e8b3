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
#include <random>
#include <sstream>
#include <utility>

#include "userspace/device/forwarding_device.h"
#include "userspace/device/open.h"
#include "userspace/runtime/accuracy.h"
#include "userspace/runtime/model_session.h"

namespace rocket {
namespace {

constexpr size_t kTimedSizes = 21;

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
  Frame(const Model& model, std::span<const std::string> descriptions, std::mt19937& random) {
    std::map<std::pair<size_t, std::string>, int> drawn;
    int latest = 0;
    for (const std::string& description : descriptions) {
      const std::vector<std::string> parts = Parts(description, '=');
      Tensor tensor{"", model.inputs().at(shapes.size()).type};
      for (const std::string& size : Parts(parts.at(0), 'x')) {
        int least = 0, most = 0, step = 1;
        const bool is_range = std::sscanf(size.c_str(), "%d-%d/%d", &least, &most, &step) > 1;
        if (is_range) {
          const int fresh = least + step * (random() % ((most - least) / step + 1));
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

// Returns the CPU time of a run, less that in which its Programs ran: importing, compiling,
// loading, and making the Sessions.
double PreparingMilliseconds(const Model& model, const Frame& frame) {
  std::vector<Bytes> slots = frame.data;
  double time = -CpuMilliseconds();
  model.RunStages(frame.shapes, [&](const Stage& stage) {
    if (stage.loaded) {
      Session session(stage.loaded);
      time += CpuMilliseconds();
      for (Bytes& output :
           session.Run(Transformed(stage.sources, [&](size_t slot) { return slots[slot]; })))
        slots.push_back(std::move(output));
      time -= CpuMilliseconds();
    }
    return stage.answer ? ByteView(slots[*stage.answer]) : ByteView();
  });
  return time + CpuMilliseconds();
}

void Measure(const Model& model, size_t count, std::span<const std::string> descriptions) {
  std::mt19937 random(1);
  std::vector<double> times;
  for (size_t i = 0; i < std::min(count, kTimedSizes); ++i) {
    const size_t before = model.compiles();
    const double time = PreparingMilliseconds(model, Frame(model, descriptions, random));
    if (i == 0) fmt::print("the first size: {:.1f} ms, {} stage(s)\n", time, model.compiles());
    if (i > 0 && model.compiles() > before) times.push_back(time);
  }
  Require(!times.empty(), "there was no second size");
  std::ranges::sort(times);
  fmt::print("{} new sizes: median {:.1f} ms, most {:.1f} ms\n", times.size(),
             times[times.size() / 2], times.back());
  ModelSession session(model);
  double most = 0;
  for (size_t run = 1; count > kTimedSizes && run <= count; ++run) {
    const Frame frame(model, descriptions, random);
    session.Run(std::vector<ByteView>(frame.data.begin(), frame.data.end()), frame.shapes);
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
  rocket::Measure(model, std::stoul(arguments[1]), std::span(arguments).subspan(2));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
