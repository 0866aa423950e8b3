// SPDX-License-Identifier: MIT
#include "userspace/runtime/linear_engine.h"

#include <algorithm>
#include <map>

#include "userspace/npu/matmul.h"
#include "userspace/npu/segments.h"
#include "userspace/runtime/first_use.h"
#include "userspace/runtime/job_plan.h"
#include "userspace/runtime/model.h"

namespace rocket {

using npu::LinearPlan;

// One address space of the NPU.
struct LinearEngine::Window {
  // A Program with the addresses of some panels filled in.
  struct Binding {
    const LoadedProgram& loaded;
    JobPlan jobs;
    size_t steps;
  };

  explicit Window(std::unique_ptr<Device> opened) : device(std::move(opened)) {}

  const LoadedProgram& ProgramFor(const LinearPlan& plan, std::span<const MatmulLayout> layouts) {
    const std::vector<int> key = LinearPlan::KeyOf(layouts);
    if (const auto known = programs.find(key); known != programs.end()) return known->second;
    Program program = CheckedProgram(
        *device, [&](FormSet dropped) { return WithStandIns(plan.Compile(layouts), dropped); });
    return programs
        .try_emplace(key, *device, std::move(program), LoadedProgram::HostCopy::kDrop, &constants)
        .first->second;
  }

  Binding& BindingFor(const LinearPlan& plan, const std::vector<const Panel*>& panels,
                      std::span<const MatmulLayout> layouts);

  std::unique_ptr<Device> device;
  std::unique_ptr<Buffer> rows, sums;  // They come with the first weights.
  int64_t weight_bytes = 0;
  int64_t bindings_made = 0;
  ConstantBuffers constants;
  std::map<std::vector<int>, LoadedProgram> programs;
  // The inner key is the count of staged rows.
  std::map<std::vector<const Panel*>, std::map<int, std::unique_ptr<Binding>>> bindings;
};

struct LinearEngine::Panel {
  Panel(Window& home, const MatmulLayout& its_layout)
      : window(home),
        layout(its_layout),
        weights(home.device->CreateBuffer(layout.right_bytes() + npu::kMatmulOverrun)) {
    weights->KeepForInput();
    window.weight_bytes += weights->size();
  }
  Panel(const Panel&) = delete;
  Panel& operator=(const Panel&) = delete;
  ~Panel() {
    std::erase_if(window.bindings,
                  [&](const auto& one) { return std::ranges::count(one.first, this) > 0; });
    window.weight_bytes -= weights->size();
  }

  Window& window;
  MatmulLayout layout;
  std::unique_ptr<Buffer> weights;
  std::vector<float> scales;
};

LinearEngine::Window::Binding& LinearEngine::Window::BindingFor(
    const LinearPlan& plan, const std::vector<const Panel*>& panels,
    std::span<const MatmulLayout> layouts) {
  std::unique_ptr<Binding>& binding = bindings[panels][layouts[0].shape.rows];
  if (binding) return *binding;
  const LoadedProgram& loaded = ProgramFor(plan, layouts);
  std::vector<Buffer*> buffers{rows.get(), sums.get()};
  for (const Panel* panel : panels) buffers.push_back(panel->weights.get());
  while (buffers.size() < loaded.program().buffers.size())
    buffers.push_back(loaded.constants(buffers.size()));
  const size_t steps = std::ranges::count_if(loaded.program().steps, [](const Step& step) {
    return std::holds_alternative<NpuStep>(step);
  });
  binding.reset(new Binding{loaded, {loaded, buffers, std::nullopt}, steps});
  ++bindings_made;
  return *binding;
}

LinearEngine::Matrix::Matrix(int depth, int columns) : depth_(depth), columns_(columns) {}
LinearEngine::Matrix::~Matrix() = default;

int64_t LinearEngine::Matrix::packed_bytes() const {
  int64_t bytes = 0;
  for (const Panel& panel : panels_) bytes += panel.layout.right_bytes() + 4 * panel.scales.size();
  return bytes;
}

LinearPlan LinearPlanFor(const Device& device) {
  const DeviceInfo& info = device.info();
  Require(info.has_npu(), "{} has no NPU", info.name);
  const Target target = OptionsFor(device).Forbid(FailedForms(device)).target;
  const bool overlaps =
      (info.is_sim || info.concurrency > 1) && !target.forbidden.Has(Form::kSecondWindow);
  return {target, overlaps ? std::min<int>(info.cores.size(), info.chip->cores) : 1};
}

LinearEngine::LinearEngine(Opener open, int64_t window_bytes)
    : open_(std::move(open)),
      window_bytes_(window_bytes),
      plan_(LinearPlanFor(*windows_.emplace_back(open_()).device)) {}

LinearEngine::~LinearEngine() = default;

Device& LinearEngine::device() const { return *windows_.front().device; }

bool LinearEngine::Works() {
  // Each core gets two tasks, so that a chain is tried too.
  const MatmulLayout panel = plan_.Panels(256, 128 * plan_.cores)[0], panels[] = {panel, panel};
  const bool works = FormsOf(CheckedProgram(device(), [&](FormSet dropped) {
                       return WithStandIns(plan_.Compile(panels), dropped);
                     })).Has(Form::kMatmulInt8);
  plan_ = LinearPlanFor(device());
  return works;
}

LinearEngine::Window& LinearEngine::WindowWithRoom(int64_t bytes) {
  const auto roomy = std::ranges::find_if(windows_, [&](const Window& window) {
    return window.weight_bytes == 0 || window.weight_bytes + bytes <= window_bytes_;
  });
  Window& window = roomy != windows_.end() ? *roomy : windows_.emplace_back(open_());
  if (window.sums) return window;
  window.rows = window.device->CreateBuffer(LinearPlan::kRowsBytes);
  window.rows->KeepForInput();
  window.sums = window.device->CreateBuffer(LinearPlan::kSumsBytes);
  return window;
}

std::shared_ptr<const LinearEngine::Matrix> LinearEngine::Pack(int depth, int columns,
                                                               cpu::ColumnSource source) {
  auto matrix = std::make_shared<Matrix>(depth, columns);
  int first = 0;
  for (const MatmulLayout& layout : plan_.Panels(depth, columns)) {
    Panel& panel = matrix->panels_.emplace_back(WindowWithRoom(layout.right_bytes()), layout);
    const auto own = [&](cpu::ColumnRequest one) { source({first + one.column, one.weights}); };
    panel.weights->Write(0, layout.right_bytes(), [&](ByteSpan staged) {
      panel.scales = cpu::StageColumns(layout, own, staged);
    });
    first += layout.shape.columns;
  }
  return matrix;
}

void LinearEngine::Multiply(int rows, const float* input, std::span<const Product> products) {
  const Quantization none;
  for (int done = 0; done < rows && !products.empty();) {
    const size_t depth = products[0].weights->depth();
    const int count =
        LinearPlan::RowsAtOnce(products[0].weights->panels_.front().layout, rows - done);
    outputs_.clear();
    layouts_.clear();
    for (const auto& [weights, output] : products) {
      Require(std::cmp_equal(weights->depth(), depth), "the matrices differ in depth");
      const size_t pitch = weights->columns();
      float* next = output + done * pitch;
      for (const Panel& panel : weights->panels_) {
        outputs_.push_back({&panel, next, pitch});
        layouts_.push_back(LinearPlan::Launch(panel.layout, count));
        next += panel.layout.shape.columns;
      }
    }
    const ByteView bytes(reinterpret_cast<const uint8_t*>(input + done * depth), 4 * count * depth);
    const cpu::Matrices left{DataType::kFloat32, bytes, none, count, false,
                             LinearPlan::kTerms, true};
    const Window* staged = nullptr;
    for (size_t first = 0, end = 0; first < outputs_.size(); first = end) {
      const Window& window = outputs_[first].panel->window;
      const size_t most = first + LinearPlan::PanelsAtOnce(std::span(layouts_).subspan(first));
      while (end < most && &outputs_[end].panel->window == &window) ++end;
      // The unused rows keep what they held, since nobody reads their sums.
      if (std::exchange(staged, &window) != &window) {
        window.rows->Write(0, layouts_[0].left_bytes(), [&](ByteSpan memory) {
          cpu::StageLeft(layouts_[0], left, memory, row_scales_);
        });
      }
      Run(std::span(outputs_).subspan(first, end - first),
          std::span(layouts_).subspan(first, end - first));
    }
    done += count;
  }
}

void LinearEngine::Run(std::span<const Output> outputs, std::span<const MatmulLayout> layouts) {
  Window& window = outputs[0].panel->window;
  key_.clear();
  for (const Output& output : outputs) key_.push_back(output.panel);
  Window::Binding& binding = window.BindingFor(plan_, key_, layouts);
  results_.clear();
  while (results_.size() < binding.steps) binding.jobs.RunNext(results_);
  ++submits_;
  const std::vector<StagedMatmul>& matmuls = binding.loaded.program().matmuls;
  const size_t bytes = matmuls.back().sums.offset + layouts.back().result_bytes();
  window.sums->Read(0, bytes, [&](ByteView sums) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      cpu::CollectFloats(layouts[i], row_scales_, outputs[i].panel->scales,
                         sums.subspan(matmuls[i].sums.offset), outputs[i].output, outputs[i].pitch);
    }
  });
}

int64_t LinearEngine::bindings_made() const {
  int64_t count = 0;
  for (const Window& window : windows_) count += window.bindings_made;
  return count;
}

int64_t LinearEngine::device_bytes() const {
  // A job's command words take a page here, and one in the driver.
  constexpr int64_t kJobBytes = 2 * 4096;
  int64_t bytes = 0;
  for (const Window& window : windows_) {
    if (window.sums) bytes += window.weight_bytes + window.rows->size() + window.sums->size();
    for (const auto& [digest, buffer] : window.constants)
      bytes += buffer.expired() ? 0 : buffer.lock()->size();
    for (const auto& [panels, by_rows] : window.bindings)
      bytes += by_rows.size() * plan_.cores * kJobBytes;
  }
  return bytes;
}

}  // namespace rocket
