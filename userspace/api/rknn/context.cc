// SPDX-License-Identifier: MIT
#include "userspace/api/rknn/context.h"

#include <chrono>

#include "userspace/ir/validate.h"
#include "userspace/runtime/counted_work.h"

namespace rocket::rknn_api {
namespace {

void RequireIndex(uint32_t index, size_t count, int code, const char* what) {
  if (index >= count)
    throw CodedError(code, fmt::format("there is no {} {}; the model has {}", what, index, count));
}

std::string DescribeAsShown(const std::vector<Shape>& shapes) {
  return Join(
      Transformed(shapes, [](const Shape& shape) { return Describe(ToChannelsLast(shape)); }),
      " and ");
}

}  // namespace

// It is never freed, since a program may call the API while its own statics are destroyed.
Table<Handle, Context>& Contexts() {
  static auto* const table = new Table<Handle, Context>("context", RKNN_ERR_CTX_INVALID);
  return *table;
}

LockedContext::LockedContext(rknn_context handle)
    : context_(Contexts().Find(handle)), lock_(context_->mutex) {}

Context::Context(std::shared_ptr<Network> network, Handle handle)
    : network_(std::move(network)),
      handle_(handle),
      choice_(network_->device(), RKNN_NPU_CORE_AUTO, handle) {
  Use(0, choice_);
  for (const Tensor& own : model().inputs())
    inputs_.push_back({network_->InputPort(0, inputs_.size(), own)});
  outputs_.resize(model().outputs().size());
  DescribeOutputs(model().outputs());
  if (Usage* const usage = SharedUsage()) ++usage->contexts;
}

// If this fails, the context is as it was.
void Context::Use(size_t graph, const CoreChoice& choice) {
  const auto known = runners_.find(graph);
  const auto runner =
      choice == choice_ && known != runners_.end()
          ? known->second
          : std::make_shared<Runner>(network_->ModelFor(graph, choice), choice.core);
  if (runner != runner_) results_ = nullptr;
  if (choice != choice_) runners_.clear();
  runners_[graph_ = graph] = runner_ = runner;
  choice_ = choice;
}

void Context::SetCoreMask(uint32_t mask) { Use(graph_, {network_->device(), mask, handle_}); }

const Port& Context::input(uint32_t index) const {
  RequireIndex(index, inputs_.size(), RKNN_ERR_INPUT_INVALID, "input");
  return inputs_[index].port;
}

const Port& Context::output(uint32_t index) {
  RequireIndex(index, outputs_.size(), RKNN_ERR_OUTPUT_INVALID, "output");
  if (!outputs_described_) {
    const auto loaded = WithContext("the outputs' sizes are not known before a run", [&] {
      return model().LoadedFor(
          Transformed(inputs_, [](const Slot& slot) { return slot.port.ModelShape(); }));
    });
    DescribeOutputs(Select(loaded->program().tensors, loaded->program().outputs));
  }
  return outputs_[index].port;
}

// Memory stays bound to an output only while that keeps its shape.
void Context::DescribeOutputs(const std::vector<Tensor>& tensors) {
  own_outputs_ = tensors;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    Port port = network_->OutputPort(graph_, i, tensors[i]);
    if (port.tensor.shape != outputs_[i].port.tensor.shape) outputs_[i].memory.reset();
    outputs_[i].port = std::move(port);
  }
  outputs_described_ = true;
}

size_t Context::GraphWith(const std::vector<Shape>& shapes) const {
  std::vector<std::string> known;
  for (size_t graph = 0; graph < network_->graph_count(); ++graph) {
    std::vector<Shape> own;
    while (own.size() < shapes.size())
      own.push_back(network_->InputPort(graph, own.size(), {}).tensor.shape);
    if (own == shapes) return graph;
    known.push_back(DescribeAsShown(own));
  }
  Fail(ErrorKind::kInput, "the model takes {}, but not {}", Join(known, ", or "),
       DescribeAsShown(shapes));
}

void Context::SetShapes(const std::vector<Shape>& shapes) {
  if (std::ranges::equal(shapes, inputs_, {}, {},
                         [](const Slot& slot) { return slot.port.tensor.shape; }))
    return;
  std::vector<Tensor> own = model().inputs();
  for (size_t i = 0; i < own.size(); ++i) {
    own[i].shape = inputs_[i].port.channels_last ? ToChannelsLast(shapes[i]) : shapes[i];
    Validate(own[i]);
  }
  if (network_->is_compiled()) {
    Use(GraphWith(shapes), choice_);
  } else {
    ImportOptions{.input_shapes = Transformed(own, &Tensor::shape)}.Resolve(model().declared());
  }
  results_ = nullptr;
  for (size_t i = 0; i < own.size(); ++i) {
    Port port = network_->InputPort(graph_, i, own[i]);
    if (port.tensor.shape != inputs_[i].port.tensor.shape) inputs_[i] = {std::move(port)};
  }
  outputs_described_ = false;
  if (network_->is_compiled()) DescribeOutputs(model().outputs());
}

void Context::SetInput(uint32_t index, const Encoding& encoding, ByteView bytes) {
  Slot& slot = inputs_.at(index);
  slot.memory.reset();
  if (!slot.value) slot.value.emplace();
  slot.port.Import(encoding, bytes, model().inputs()[index], *slot.value);
}

void Context::Bind(bool is_input, uint32_t index, std::shared_ptr<Memory> memory,
                   const Encoding& encoding) {
  Slot& slot = (is_input ? inputs_ : outputs_).at(index);
  slot.port.RequireConvertible(encoding);
  memory->RequireRoom(slot.port.BytesOf(encoding), slot.port.tensor.name);
  if (!is_input) memory->RequireWritable();
  slot.memory = std::move(memory);
  slot.encoding = encoding;
  if (is_input && !slot.value) slot.value.emplace();
}

void Context::RunOnce() {
  std::vector<ByteView> values;
  std::vector<Shape> shapes;
  for (Slot& slot : inputs_) {
    Require(slot.value.has_value(), "the input '{}' is not set", slot.port.tensor.name);
    if (slot.memory)
      slot.memory->Read([&](ByteView bytes) {
        slot.port.Import(slot.encoding, bytes, model().inputs()[values.size()], *slot.value);
      });
    values.emplace_back(*slot.value);
    shapes.push_back(slot.port.ModelShape());
  }
  ModelSession& session = runner_->session.Get();
  const std::vector<ByteView>& results = session.Run(values, shapes);
  for (const Session* stage : session.stages()) CountWork(stage->program());
  if (!network_->is_compiled()) {
    const std::vector<Tensor> tensors = session.outputs();
    for (size_t i = 0; i < tensors.size(); ++i) {
      Require(!outputs_[i].memory || tensors[i].shape == outputs_[i].port.ModelShape(),
              "'{}' is bound to memory, but has become {}", tensors[i].name,
              Describe(tensors[i].shape));
    }
    DescribeOutputs(tensors);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Slot& slot = outputs_[i];
    if (slot.memory)
      slot.memory->Write([&](ByteSpan bytes) {
        slot.port.Export(own_outputs_[i], results[i], slot.encoding, bytes);
      });
  }
  results_ = &results;
}

void Context::Run() {
  const auto start = std::chrono::steady_clock::now();
  Usage* const usage = SharedUsage();
  results_ = nullptr;
  try {
    RunOnce();
  } catch (...) {
    if (usage != nullptr) ++usage->failed_runs;
    throw;
  }
  if (usage != nullptr) ++usage->runs;
  ++runs_;
  run_microseconds_ = (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1);
}

void Context::GetOutput(uint32_t index, const Encoding& encoding, ByteSpan wanted) {
  Require(results_ != nullptr,
          "there are no outputs, since no run has succeeded with these shapes and cores");
  output(index).Export(own_outputs_[index], (*results_)[index], encoding, wanted);
}

}  // namespace rocket::rknn_api
