// SPDX-License-Identifier: MIT
#include "userspace/api/litert/kernel.h"

#include <algorithm>
#include <cstdlib>

#include "userspace/npu/compile.h"

namespace rocket::litert {
namespace {

// The interpreter takes the list over, and gives it to free().
List<int>* NewList(const Shape& shape) {
  auto* const words = static_cast<int*>(std::malloc(sizeof(int) * (1 + shape.size())));
  if (words == nullptr) throw std::bad_alloc();
  words[0] = shape.size();
  std::ranges::copy(shape, words + 1);
  return reinterpret_cast<List<int>*>(words);
}

GraphMaker WithNodes(const HostGraph& host, std::span<const int> nodes,
                     std::span<const Shape> shapes) {
  GraphMaker maker(host, shapes);
  for (const int node : nodes) maker.Add(node);
  return maker;
}

Model::Importer ImporterOf(const std::shared_ptr<const HostGraph>& host,
                           const Partition& partition) {
  return [host, nodes = Copy(partition.nodes),
          outputs = Copy(partition.outputs)](const ImportOptions& how) {
    return Simplify(WithNodes(*host, nodes, how.input_shapes).Finish(outputs));
  };
}

}  // namespace

Kernel::Kernel(const std::shared_ptr<const HostGraph>& host, const Partition& partition,
               const InheritedDevice& device, const CompileOptions& options,
               std::optional<int> core)
    : inputs_(WithNodes(*host, partition.nodes->items(), {}).inputs()),
      outputs_(Copy(partition.outputs)),
      model_(device,
             std::make_unique<Model>(ImporterOf(host, partition), ImportOptions(), options)),
      session_(model_.NewSession<ModelSession>(core)) {
  Require(std::ranges::any_of(model_.program().placements, &Placement::tasks),
          "it gives the NPU no work");
}

void Kernel::Prepare(Context& context) {
  shapes_ = Transformed(inputs_, [&](int index) { return Copy(context.tensors[index].shape); });
  const std::shared_ptr<const LoadedProgram> loaded = model_.Get().LoadedFor(shapes_);
  const Program& program = loaded->program();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const rocket::Tensor& output = program.tensors[program.outputs[i]];
    Require(context.resize_tensor(&context, &context.tensors[outputs_[i]], NewList(output.shape)) ==
                Status::kOk,
            "'{}' cannot be made {}", output.name, rocket::Describe(output.shape));
  }
}

void Kernel::Invoke(const Context& context) {
  const auto bytes_of = [&](int index) {
    const Tensor& tensor = context.tensors[index];
    Require(tensor.data != nullptr || tensor.bytes == 0, "tensor {} has no memory", index);
    return ByteSpan(tensor.data, tensor.bytes);
  };
  const auto inputs = Transformed(inputs_, [&](int index) -> ByteView { return bytes_of(index); });
  const std::vector<ByteView>& results = session_.Get().Run(inputs, shapes_);
  for (size_t i = 0; i < results.size(); ++i) {
    const ByteSpan output = bytes_of(outputs_[i]);
    Require(output.size() == results[i].size(), "tensor {} was resized", outputs_[i]);
    CopyBytes(results[i], output.data());
  }
}

}  // namespace rocket::litert
