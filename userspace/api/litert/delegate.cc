// SPDX-License-Identifier: MIT
// LiteRT's external delegate. Every partition is compiled before it is claimed, since a later
// refusal would fail the whole model.
#include <algorithm>
#include <cstdio>
#include <utility>

#include "userspace/api/litert/kernel.h"
#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/device/open.h"
#include "userspace/npu/compile.h"
#include "userspace/runtime/first_use.h"

namespace rocket::litert {
namespace {

constexpr int kDelegateCode = 51;

struct Settings {
  Delegate delegate{};
  std::optional<InheritedDevice> device;
  std::optional<int> core;
  bool verbose = false;
  bool fp16 = true;
};

// The key lists a partition's nodes.
using Kernels = std::map<std::vector<int>, std::unique_ptr<Kernel>>;

// The interpreter makes its kernels on the thread, and within the call, that claims the nodes.
thread_local Kernels* being_claimed = nullptr;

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

  CompileOptions Options() const {
    return OptionsFor(settings_.device->Get(),
                      {.reuse_memory = true, .half_products = settings_.fp16});
  }

  void PlaceNodes(FormSet failed) {
    host_ = std::make_shared<HostGraph>();
    GraphMaker graph(*host_);
    std::vector<int> node_of;  // This gives the node of each operator.
    for (const int node : plan_) {
      try {
        host_->Read(context_, node);
        graph.Add(node);
        node_of.resize(graph.operators(), node);
      } catch (const Error& error) {
        Decline({node}, error.what());
      }
    }
    if (node_of.empty()) return;
    const Graph whole = std::move(graph).Whole();
    const std::vector<Placement> placements = PlaceOperators(whole, Options().Forbid(failed));
    // A node may be several operators, such as a reshape and a fully connected layer. The last
    // decides. Floats stay with their layers, so that precision is judged on the real outputs.
    for (size_t i = 0; i < placements.size(); ++i) {
      const Placement& placement = placements[i];
      const bool last = i + 1 == placements.size() || node_of[i + 1] != node_of[i];
      if (last && !placement.on_npu() && !placement.in_cubes &&
          !IsFloat(whole.tensors[placement.output].type))
        Decline({node_of[i]}, placement.why_cpu);
    }
  }

  // A partition holds its weights in the NPU's form alone, so the interpreter must still widen
  // those that anything else reads. Tells whether there were any.
  bool DeclineSharedWeights(std::span<const Partition> partitions) {
    const size_t before = declined_.size();
    for (const Partition& partition : partitions) {
      for (const int tensor : partition.outputs->items()) {
        if (const auto found = host_->widened.find(tensor); found != host_->widened.end())
          Decline({found->second}, "its result is needed outside its partition");
      }
    }
    return declined_.size() > before;
  }

  std::unique_ptr<Kernel> Build(const Partition& partition) {
    return std::make_unique<Kernel>(host_, partition, *settings_.device, Options(), settings_.core);
  }

  // Returns whether every partition compiled.
  bool CompilePartitions() {
    Partition* partitions = nullptr;
    int count = 0;
    Require(context_.preview_partitions(&context_, Taken(), &partitions, &count) == Status::kOk,
            "the interpreter cannot partition the model");
    if (DeclineSharedWeights(std::span(partitions, count))) return false;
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
  std::shared_ptr<HostGraph> host_;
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
  return Guard(context, [&] { KernelOf(node).Prepare(*context); });
}

Status InvokeKernel(Context* context, Node* node) {
  return Guard(context, [&] { KernelOf(node).Invoke(*context); });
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
  std::optional<std::string_view> core;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view key = keys[i], value = values[i];
    if (key == "device") {
      device = value;
    } else if (key == "verbose") {
      settings->verbose = IsOn(value);
    } else if (key == "fp16") {
      settings->fp16 = IsOn(value);
    } else {
      Require(key == "core", "there is no option '{}'; there are device, core, fp16 and verbose",
              Printable(key));
      core = value;
    }
  }
  settings->device.emplace(OpenDevice(device));
  if (core) settings->core = settings->device->Get().CoreNamed(*core);
  settings->delegate = {.data = settings.get(), .prepare = Prepare, .flags = kAllowsDynamicTensors};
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
