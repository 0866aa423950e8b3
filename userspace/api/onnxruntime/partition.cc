// SPDX-License-Identifier: MIT
#include "userspace/api/onnxruntime/partition.h"

#include <algorithm>

#include "userspace/api/onnxruntime/grouping.h"
#include "userspace/api/onnxruntime/model_writer.h"
#include "userspace/base/usage.h"
#include "userspace/frontends/builder.h"
#include "userspace/npu/chips.h"
#include "userspace/program/estimate.h"
#include "userspace/program/host_cost.h"
#include "userspace/program/saved.h"
#include "userspace/runtime/counted_work.h"

namespace rocket::ort {
namespace {

// An EPContext node has this note if its partition must keep the accuracy of float32.
constexpr std::string_view kExactNote = "float32";

std::vector<std::string> NamesOf(const std::vector<const ViewedValue*>& values) {
  return Transformed(values, [](const ViewedValue* value) { return value ? value->name : ""; });
}

Bytes TextAttribute(const Host& host, const ViewedNode& node, std::string_view name) {
  for (const OpAttr* attribute : host.List(kNodeGetAttributes, node.handle)) {
    if (host.Get(kOpAttrGetName, attribute) == name)
      return host.Read(attribute, AttributeType::kString);
  }
  return {};
}

CompileOptions OptionsOf(const Settings& settings, bool exact) {
  CompileOptions options{.reuse_memory = true, .half_products = settings.fp16};
  if (exact) options.least_float_work = INT64_MAX;
  return options;
}

// Both times are modelled. The first includes the copies and the submits. The second is for one
// core, since the program may have other uses for the rest.
void RequireGain(Model& model, const Device& device) {
  double on_cpu = 0;
  for (const Operator& op : model.graph()->operators) {
    cost::HostWork work = cost::OperatorWork(model.graph()->tensors, op);
    work.threaded = false;
    on_cpu += work.time();
  }
  const Program& program = model.Compile(&device);
  const auto is_job = [](const Step& step) { return std::holds_alternative<NpuStep>(step); };
  Require(std::ranges::any_of(program.steps, is_job), "it gives the NPU too little work");
  const uint64_t hertz = device.info().clock_hz;
  const double mhz = hertz > 0 ? hertz / 1e6 : program.chip->rates.default_mhz;
  Require(cost::Estimate(program, DecoderFor, mhz).time < on_cpu,
          "its copies would cost more than the NPU saves");
}

}  // namespace

bool IsOurContext(const Host& host, const ViewedNode& node) {
  return node.Is({"EPContext"}) && AsText(TextAttribute(host, node, "source")) == kProviderName;
}

Partition::Partition(const GraphView& graph, const NodeSet& set, const Settings& settings)
    : host_(graph.host()),
      model_(settings.device, IsOurContext(host_, graph.nodes()[set[0]])
                                  ? OpenContext(graph.nodes()[set[0]], settings)
                                  : Open(graph, set, settings)),
      pool_(model_.NewSession<Pool>(settings.core)) {
  const Model& model = model_.original();
  Require(model.inputs().size() == inputs_.size() && model.outputs().size() == outputs_.size(),
          "the EPContext node has other inputs or outputs than its contents");
  if (settings.writes_contexts && context_.empty())
    context_ = EncodeProgram(model.loaded()->WithConstants());
  create_state = [](ComputeInfo*, void*, void** state) -> Status* {
    *state = nullptr;
    return nullptr;
  };
  release_state = [](ComputeInfo*, void*) {};
  compute = [](ComputeInfo* info, void*, KernelContext* context) {
    const auto& self = *static_cast<const Partition*>(info);
    Status* const failure = self.host_.Guard([&] { self.Run(context); });
    if (Usage* const usage = SharedUsage())
      ++(failure == nullptr ? usage->runs : usage->failed_runs);
    return failure;
  };
}

std::unique_ptr<Model> Partition::Open(const GraphView& graph, const NodeSet& set,
                                       const Settings& settings) {
  const auto is_layer = [&](size_t index) { return graph.nodes()[index].IsLayer(); };
  Require(settings.claims_all || std::ranges::any_of(set, is_layer),
          "no convolution or matrix product is next to it");
  const std::vector<const ViewedValue*> inputs = graph.InputsOf(set);
  inputs_ = NamesOf(inputs);
  outputs_ = NamesOf(graph.OutputsOf(set));

  // Files often keep the sizes of inner tensors from before their inputs were opened up. So unless
  // those inputs are fixed, the sizes only say what to compile for first.
  const bool has_sizes = std::ranges::all_of(inputs, &ViewedValue::has_sizes);
  ImportOptions import{.float16_ports = true};
  for (size_t i = 0; has_sizes && i < inputs.size(); ++i)
    import.input_shapes.push_back(ToShape(inputs[i]->form.sizes));
  const bool fixed = has_sizes && graph.has_fixed_inputs();
  const SharedBytes file = WriteModel(graph, set, fixed);
  exact_ = LeadsToRounding(graph, set);
  auto model = std::make_unique<Model>(SourceFile(file), import, OptionsOf(settings, exact_));
  // With open sizes, the compiler decides for each size what is worth a submit.
  if (!settings.claims_all && !model->deferred()) RequireGain(*model, settings.device.Get());
  if (settings.writes_contexts && (!fixed || model->deferred())) context_ = ToBytes(file);
  return model;
}

std::unique_ptr<Model> Partition::OpenContext(const ViewedNode& node, const Settings& settings) {
  inputs_ = NamesOf(node.inputs);
  outputs_ = NamesOf(node.outputs);
  const SharedBytes file = TextAttribute(host_, node, "ep_cache_context");
  if (settings.writes_contexts) context_ = ToBytes(file);
  exact_ = AsText(TextAttribute(host_, node, "notes")) == kExactNote;
  return std::make_unique<Model>(SourceFile(file),
                                 ImportOptions{.float16_ports = !IsSavedProgram(file)},
                                 OptionsOf(settings, exact_));
}

void Partition::Bind(const Node* fused) {
  const auto places = [&](const std::vector<std::string>& names, auto list) {
    const std::vector<std::string_view> listed =
        Transformed(host_.List(list, fused), [&](const ValueInfo* info) -> std::string_view {
          return info == nullptr ? "" : host_.Get(kGetValueInfoName, info);
        });
    return Transformed(names, [&](const std::string& name) -> size_t {
      const auto found = std::ranges::find(listed, name);
      Require(found != listed.end(), "the fused node lacks '{}'", ImportName(name));
      return found - listed.begin();
    });
  };
  input_places_ = places(inputs_, kNodeGetInputs);
  output_places_ = places(outputs_, kNodeGetOutputs);
}

Node* Partition::WriteContext(const Node* fused) {
  Require(context_.size() <= INT32_MAX, "a partition passes the 2 GiB that a model can embed");
  std::vector<std::unique_ptr<OpAttr, void (*)(OpAttr*)>> owned;
  const auto add = [&](const char* name, const void* data, size_t size, AttributeType type) {
    OpAttr* made = nullptr;
    host_.Call(kCreateOpAttr, name, data, size, type, &made);
    owned.push_back(host_.Own(made, kReleaseOpAttr));
  };
  const auto add_text = [&](const char* name, std::string_view text) {
    add(name, text.data(), text.size(), AttributeType::kString);
  };
  const int64_t embedded = 1;
  add("embed_mode", &embedded, 1, AttributeType::kInt);
  add_text("source", kProviderName);
  add_text("ep_cache_context", AsText(std::exchange(context_, {})));
  if (exact_) add_text("notes", kExactNote);

  const auto inputs = Transformed(inputs_, &std::string::c_str);
  const auto outputs = Transformed(outputs_, &std::string::c_str);
  std::vector<OpAttr*> attributes = Transformed(owned, [](const auto& one) { return one.get(); });
  Node* node = nullptr;
  host_.Call(kCreateNode, "EPContext", "com.microsoft", host_.Get(kNodeGetName, fused),
             inputs.data(), inputs.size(), outputs.data(), outputs.size(), attributes.data(),
             attributes.size(), &node);
  // The call frees the attributes, and sets each pointer to null as it does so.
  for (size_t i = 0; i < owned.size(); ++i) {
    if (attributes[i] == nullptr) std::ignore = owned[i].release();
  }
  return node;
}

void Partition::Run(KernelContext* context) const {
  const std::vector<const Value*> inputs = Transformed(input_places_, [&](size_t place) {
    const Value* tensor = nullptr;
    host_.Call(kKernelContextGetInput, context, place, &tensor);
    return tensor;
  });
  try {
    return RunOurs(context, inputs);
  } catch (const Error& error) {
    const Model& model = model_.original();
    if (error.kind() == ErrorKind::kDevice || !model.resizable()) throw;
    const std::lock_guard lock(making_fallback_);
    if (!fallback_) {
      fallback_.emplace(host_, model.contents());
      std::fprintf(stderr, "rocket: ONNX Runtime takes over a run of a partition: %s\n",
                   error.what());
    }
  }
  const std::vector<Fallback::Owned> results = fallback_.value().Run(inputs_, inputs, outputs_);
  for (size_t i = 0; i < results.size(); ++i)
    Deliver(context, i, host_.FormOf(results[i].get()).sizes, host_.DataOf(results[i].get()));
  if (Usage* const usage = SharedUsage()) ++usage->runs_left;
}

void Partition::RunOurs(KernelContext* context, const std::vector<const Value*>& tensors) const {
  const auto inputs = Transformed(tensors, [&](const Value* one) { return host_.DataOf(one); });
  const auto shapes =
      Transformed(tensors, [&](const Value* one) { return ToShape(host_.FormOf(one).sizes); });
  pool_.Get().With([&](ModelSession& session) {
    const std::vector<ByteView>& results = session.Run(inputs, shapes);
    const std::vector<Tensor> outputs = session.outputs();
    for (size_t i = 0; i < outputs.size(); ++i)
      Deliver(context, i, {outputs[i].shape.begin(), outputs[i].shape.end()}, results[i]);
    for (const Session* stage : session.stages()) CountWork(stage->program());
  });
}

void Partition::Deliver(KernelContext* context, size_t output, const std::vector<int64_t>& sizes,
                        ByteView data) const {
  Value* tensor = nullptr;
  host_.Call(kKernelContextGetOutput, context, output_places_[output], sizes.data(), sizes.size(),
             &tensor);
  Require(tensor != nullptr && host_.DataOf(tensor).size() == data.size(),
          "'{}' is of another type for ONNX Runtime", ImportName(outputs_[output]));
  CopyBytes(data, host_.Get(kGetTensorMutableData, tensor));
}

void Partition::Pool::With(FunctionRef<ModelSession&> run) {
  std::list<ModelSession> own;
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [&] { return !idle_.empty() || count_ < kMostSessions; });
  if (idle_.empty()) {
    idle_.emplace_back(model_, core_);
    ++count_;
  }
  own.splice(own.begin(), idle_, idle_.begin());
  lock.unlock();
  std::exception_ptr error;
  try {
    run(own.front());
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  idle_.splice(idle_.begin(), own);
  returned_.notify_one();
  if (error) std::rethrow_exception(error);
}

}  // namespace rocket::ort
