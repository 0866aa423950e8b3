// SPDX-License-Identifier: MIT
// LiteRT's external delegate. Every partition is compiled before it is claimed, since a later
// refusal would fail the whole model.
#include <algorithm>
#include <charconv>
#include <cstdio>
#include <utility>

#include "userspace/api/litert/host_graph.h"
#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/device/open.h"
#include "userspace/npu/compile.h"
#include "userspace/runtime/first_use.h"
#include "userspace/runtime/inherited.h"

namespace rocket::litert {
namespace {

constexpr int kDelegateCode = 51;

struct Settings {
  Delegate delegate{};
  std::optional<InheritedDevice> device;
  std::optional<int> core;
  bool verbose = false;
};

struct Kernel {
  PerProcess<Session> session;  // It keeps the device, as the interpreter may outlive the delegate.
  std::vector<int> inputs;      // The interpreter's tensors.
  std::vector<int> outputs;
};

// The key lists a partition's nodes.
using Kernels = std::map<std::vector<int>, std::unique_ptr<Kernel>>;

// The interpreter makes its kernels on the thread, and within the call, that claims the nodes.
thread_local Kernels* being_claimed = nullptr;

std::vector<int> Copy(const List<int>* list) {
  return {list->items().begin(), list->items().end()};
}

template <typename Body>
Status Guard(Context* context, Body body) {
  try {
    body();
    return Status::kOk;
  } catch (const std::exception& error) {
    context->report_error(context, "rocket: %s", error.what());
    return Status::kError;
  }
}

class Chooser {
 public:
  Chooser(Context& context, const Settings& settings) : context_(context), settings_(settings) {}

  Kernels& kernels() { return kernels_; }

  // Lists the nodes that are taken. The list lasts until the next call.
  const List<int>* Taken() {
    list_ = {0};
    for (const int node : plan_) {
      if (!declined_.contains(node)) list_.push_back(node);
    }
    list_[0] = list_.size() - 1;
    return reinterpret_cast<const List<int>*>(list_.data());
  }

  void Run() {
    const List<int>* plan = nullptr;
    Require(context_.get_execution_plan(&context_, &plan) == Status::kOk,
            "there is no execution plan");
    plan_ = Copy(plan);
    // If a Form fails its check meanwhile, LiteRT's own kernels may be the better stand-in.
    const Device& device = settings_.device->Get();
    for (std::optional<FormSet> failed; failed != FailedForms(device);) {
      failed = FailedForms(device);
      declined_.clear();
      try {
        PlaceNodes(*failed);
      } catch (const std::exception& error) {
        Decline(plan_, error.what());
      }
      // Declining one partition can change the others.
      while (!CompilePartitions()) {
      }
    }
    if (settings_.verbose) Report();
  }

 private:
  void Decline(const std::vector<int>& nodes, const std::string& why) {
    for (const int node : nodes) declined_.emplace(node, why);
  }

  // An interpreter's user expects floats to keep their precision.
  CompileOptions Options() const {
    return OptionsFor(settings_.device->Get(), {.reuse_memory = true, .half_products = false});
  }

  void PlaceNodes(FormSet failed) {
    HostGraph graph(context_);
    std::vector<int> node_of;  // This gives the node of each operator.
    for (const int node : plan_) {
      try {
        graph.Add(node);
        node_of.resize(graph.operators(), node);
      } catch (const Error& error) {
        Decline({node}, error.what());
      }
    }
    if (node_of.empty()) return;
    const std::vector<Placement> placements =
        PlaceOperators(std::move(graph).Whole(), Options().Forbid(failed));
    // A node may be several operators, such as a reshape and a fully connected layer. The last
    // decides.
    for (size_t i = 0; i < placements.size(); ++i) {
      const bool last = i + 1 == placements.size() || node_of[i + 1] != node_of[i];
      if (last && !placements[i].on_npu() && !placements[i].in_cubes)
        Decline({node_of[i]}, placements[i].why_cpu);
    }
  }

  std::unique_ptr<Kernel> Build(const Partition& partition) {
    HostGraph graph(context_);
    for (const int node : partition.nodes->items()) graph.Add(node);
    const std::vector<int> inputs = graph.inputs(), outputs = Copy(partition.outputs);
    auto model = std::make_unique<Model>(std::move(graph).Finish(outputs), Options());
    const InheritedModel loaded(*settings_.device, std::move(model));
    Require(std::ranges::any_of(loaded.program().placements, &Placement::tasks),
            "it gives the NPU no work");
    return std::unique_ptr<Kernel>(new Kernel{loaded.NewSession(settings_.core), inputs, outputs});
  }

  // Returns whether every partition compiled.
  bool CompilePartitions() {
    Partition* partitions = nullptr;
    int count = 0;
    Require(context_.preview_partitions(&context_, Taken(), &partitions, &count) == Status::kOk,
            "the interpreter cannot partition the model");
    Kernels earlier = std::exchange(kernels_, {});
    for (const Partition& partition : std::span(partitions, count)) {
      const std::vector<int> nodes = Copy(partition.nodes);
      try {
        kernels_.emplace(nodes,
                         earlier.contains(nodes) ? std::move(earlier[nodes]) : Build(partition));
      } catch (const std::exception& error) {
        Decline(nodes, error.what());
        const auto* own = dynamic_cast<const Error*>(&error);
        if (own == nullptr || own->kind() != ErrorKind::kInput) {
          std::fprintf(stderr, "rocket: %zu node(s) stay on the CPU: %s\n", nodes.size(),
                       error.what());
        }
      }
    }
    return std::ssize(kernels_) == count;
  }

  void Report() const {
    for (const auto& [node, why] : declined_) {
      std::fprintf(stderr, "rocket: node %d (%s) is left to LiteRT: %s\n", node,
                   NodeName(context_, node).c_str(), why.c_str());
    }
    std::fprintf(stderr, "rocket: took %zu of %zu nodes in %zu partition(s), on %s\n",
                 plan_.size() - declined_.size(), plan_.size(), kernels_.size(),
                 settings_.device->Get().info().name.c_str());
  }

  Context& context_;
  const Settings& settings_;
  std::vector<int> plan_;
  std::map<int, std::string> declined_;
  std::vector<int> list_;
  Kernels kernels_;
};

void* InitKernel(Context* context, const char* buffer, size_t /*size*/) {
  void* kernel = nullptr;
  Guard(context, [&] {
    Require(being_claimed != nullptr, "a partition was not compiled");
    kernel = being_claimed->at(Copy(reinterpret_cast<const Partition*>(buffer)->nodes)).release();
  });
  return kernel;
}

void FreeKernel(Context* /*context*/, void* kernel) { delete static_cast<Kernel*>(kernel); }

Kernel& KernelOf(const Node* node) {
  Require(node->user_data != nullptr, "a partition was not compiled");
  return *static_cast<Kernel*>(node->user_data);
}

Status PrepareKernel(Context* context, Node* node) {
  return Guard(context, [&] {
    const Kernel& kernel = KernelOf(node);
    const Program& program = kernel.session.original().program();
    for (size_t i = 0; i < kernel.inputs.size(); ++i) {
      const rocket::Tensor& compiled = program.tensors[program.inputs[i]];
      Require(Copy(context->tensors[kernel.inputs[i]].shape) == compiled.shape,
              "'{}' was compiled as {}, and cannot be resized", compiled.name,
              Describe(compiled.shape));
    }
  });
}

Status InvokeKernel(Context* context, Node* node) {
  return Guard(context, [&] {
    const Kernel& kernel = KernelOf(node);
    const auto bytes_of = [&](int index) {
      const Tensor& tensor = context->tensors[index];
      Require(tensor.data != nullptr, "tensor {} has no memory", index);
      return ByteSpan(tensor.data, tensor.bytes);
    };
    std::vector<ByteView> views;
    views.reserve(kernel.inputs.size());
    for (const int index : kernel.inputs) views.emplace_back(bytes_of(index));
    views = kernel.session.Get().RunOnViews(views);
    for (size_t i = 0; i < views.size(); ++i) {
      const ByteSpan output = bytes_of(kernel.outputs[i]);
      Require(output.size() == views[i].size(), "tensor {} was resized", kernel.outputs[i]);
      std::ranges::copy(views[i], output.begin());
    }
  });
}

Status Prepare(Context* context, Delegate* delegate) {
  return Guard(context, [&] {
    Chooser chooser(*context, *static_cast<Settings*>(delegate->data));
    chooser.Run();
    const List<int>* const nodes = chooser.Taken();
    const Registration registration{InitKernel, FreeKernel,    PrepareKernel, InvokeKernel,
                                    nullptr,    kDelegateCode, "rocket",      1};
    being_claimed = &chooser.kernels();
    const Status status = context->replace_nodes(context, registration, nodes, delegate);
    being_claimed = nullptr;
    Require(status == Status::kOk, "the interpreter refused the partitions");
  });
}

std::unique_ptr<Settings> Configure(char** keys, char** values, size_t count) {
  auto settings = std::make_unique<Settings>();
  settings->verbose = EnvironmentFlag("ROCKET_VERBOSE");
  std::string device;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view key = keys[i], value = values[i];
    if (key == "device") {
      device = value;
    } else if (key == "verbose") {
      settings->verbose = IsOn(value);
    } else {
      Require(key == "core", "there is no option '{}'; there are device, core and verbose",
              Printable(key));
      const auto [end, error] =
          std::from_chars(value.begin(), value.end(), settings->core.emplace());
      Require(error == std::errc() && end == value.end(), "the core '{}' is no number",
              Printable(value));
    }
  }
  settings->device.emplace(OpenDevice(device));
  if (const std::optional<int> core = settings->core) settings->device->Get().RequireCore(*core);
  settings->delegate = {settings.get(), Prepare};
  return settings;
}

}  // namespace

extern "C" Delegate* tflite_plugin_create_delegate(char** keys, char** values, size_t count,
                                                   void (*report)(const char*)) {
  try {
    return &Configure(keys, values, count).release()->delegate;
  } catch (const std::exception& error) {
    if (report != nullptr) {
      report(error.what());
    } else {
      std::fprintf(stderr, "rocket: %s\n", error.what());
    }
    return nullptr;
  }
}

// Python passes null after a failed create.
extern "C" void tflite_plugin_destroy_delegate(Delegate* delegate) {
  if (delegate != nullptr) delete static_cast<Settings*>(delegate->data);
}

}  // namespace rocket::litert
