// SPDX-License-Identifier: MIT
#include "userspace/api/onnxruntime/support.h"

#include <algorithm>

#include "userspace/api/onnxruntime/model_writer.h"
#include "userspace/frontends/onnx/fields.h"
#include "userspace/frontends/onnx/file.h"
#include "userspace/frontends/onnx/onnx.h"

namespace rocket::ort {
namespace {

// The trial takes this for a size that is not known yet.
constexpr int kTrialSize = 16;

// It ends the trial of a node whose sizes depend on the data.
struct NeedsData : std::exception {};

void RequireTypes(const ViewedNode& node) {
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const ViewedValue* value : *values) {
      if (value == nullptr) continue;
      Require(value->form.type != 0, "'{}' is no tensor", ImportName(value->name));
      // The importer widens the types that it has no tensor for, and a port cannot do that.
      const int type = value->form.type;
      const bool widened = onnx::BitsOf(type) < 8 || Is(type, onnx::schema::DataType::kBfloat16);
      Require(!widened || value->constant != nullptr, "'{}' is a variable of ONNX type {}",
              ImportName(value->name), type);
    }
  }
}

// Only ONNX Runtime's own generator gives the numbers that a program expects from a seed.
void RequireNoSeed(const Host& host, const ViewedNode& node) {
  for (const OpAttr* attribute : host.List(kNodeGetAttributes, node.handle)) {
    const std::string_view name = host.Get(kOpAttrGetName, attribute);
    Require(name != "seed" || node.Is({"Dropout"}), "it draws random numbers from a seed");
  }
}

void TryImport(const GraphView& graph, size_t index) {
  SourceFile file(WriteModel(graph, {index}, false));
  ImportOptions options{.float16_ports = true};
  OnnxPorts(file, options);
  const std::vector<const ViewedValue*> inputs = graph.InputsOf({index});
  if (!std::ranges::all_of(inputs, &ViewedValue::has_rank)) return;
  for (const ViewedValue* input : inputs) {
    options.input_shapes.push_back(Transformed(
        input->form.sizes, [](int64_t size) { return size < 0 ? kTrialSize : ToSize(size); }));
  }
  options.find_value = [](auto&&...) -> SharedBytes { throw NeedsData(); };
  try {
    ImportOnnx(file, options);
  } catch (const NeedsData&) {
    return;
  } catch (const Error& error) {
    // The sizes that were guessed need not suit the node.
    if (error.kind() == ErrorKind::kUnsupported ||
        std::ranges::all_of(inputs, &ViewedValue::has_sizes))
      throw;
  }
}

}  // namespace

std::string WhyUnsupported(const GraphView& graph, size_t index) {
  const ViewedNode& node = graph.nodes()[index];
  try {
    const char* const owner = graph.host().Get(kNodeGetEpName, node.handle);
    Require(owner == nullptr || *owner == '\0', "another provider has it");
    RequireTypes(node);
    RequireNoSeed(graph.host(), node);
    if (!graph.OutputsOf({index}).empty()) TryImport(graph, index);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace rocket::ort
