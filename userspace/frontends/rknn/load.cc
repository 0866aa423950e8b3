// SPDX-License-Identifier: MIT
// Puts the file's tasks and the CPU's steps in order, and gives the tensors their memory.
#include <algorithm>

#include "userspace/base/text.h"
#include "userspace/frontends/rknn/host.h"
#include "userspace/frontends/rknn/rknn.h"
#include "userspace/frontends/rknn/split.h"
#include "userspace/frontends/rknn/tasks.h"
#include "userspace/npu/chips.h"
#include "userspace/program/check_loaded.h"

namespace rocket {
namespace rknn {
namespace {

constexpr int kActivations = 0, kConstants = 1;
constexpr int64_t kAlignment = 64;

bool IsPort(const Node& node) {
  return node.type == "InputOperator" || node.type == "OutputOperator";
}

// A file may have a plan for each core. Any core can run the first.
std::string PlanFor(const File& file, int core) {
  const auto own = file.plans.find(fmt::format("core{}", core));
  return own != file.plans.end() && !own->second.empty() ? own->first : "core0";
}

File GraphFor(ByteView bytes, const ImportOptions& options) {
  File first(bytes);
  if (first.graph_count == 1) return first;
  std::vector<std::string> known;
  std::optional<size_t> allowed;
  for (size_t graph = 0; graph < first.graph_count; ++graph) {
    File file(bytes, graph);
    std::vector<DeclaredInput> declared;
    std::vector<std::string> shapes;
    bool suits_arrays = true;
    for (const int index : file.inputs) {
      const Tensor input = TensorOf(file.tensors[index], InputOrder(file.tensors[index]));
      const DeclaredInput& own = declared.emplace_back(Declare(input));
      const auto array = options.array_shape
                             ? options.array_shape(own, shapes.size(), file.inputs.size())
                             : std::nullopt;
      suits_arrays &= array.value_or(input.shape) == input.shape;
      shapes.push_back(Describe(input.shape));
    }
    known.push_back(Join(shapes, " and "));
    try {
      options.Resolve(declared);
    } catch (const Error&) {
      continue;
    }
    if (suits_arrays) return file;
    if (!allowed) allowed = graph;
  }
  Require(allowed.has_value(), "it takes only inputs of {}", Join(known, ", or "));
  return File(bytes, *allowed);
}

RknnPort PortOf(const Entry& entry, Normalisation normalisation) {
  Tensor tensor = TensorOf(entry, onnx::PlainOrder(entry.shape.size()));
  if (entry.type == Type::kFloat16) tensor.type = DataType::kFloat16;
  if (entry.type == Type::kBool) tensor.type = DataType::kBool;
  const bool grouped = entry.layout == Layout::kCube && entry.stored_shape.size() == 5 &&
                       tensor.rank() == 4 && entry.stored_shape[4] <= kAtomBytes;
  // A file may list more means than the input has channels.
  const size_t channels = tensor.rank() < 2 ? 1 : tensor.shape[1];
  for (std::vector<float>* list : {&normalisation.means, &normalisation.deviations})
    list->resize(std::min(list->size(), channels));
  return {tensor, grouped ? entry.stored_shape[4] : 0, normalisation.means,
          normalisation.deviations};
}

class Loader {
 public:
  Loader(ByteView bytes, const ImportOptions& options, Cores cores)
      : file_(GraphFor(bytes, options)),
        tasks_(TasksByNode(file_, PlanFor(file_, cores == Cores::kLayers ? 0 : options.core))),
        host_(file_, bytes.size(), program_),
        most_constants_(4 * bytes.size() + (1 << 20)) {
    if (options.normalised_inputs) std::ranges::fill(file_.normalisations, Normalisation());
    if (cores != Cores::kLayers) return;
    shares_ = SharesWorthRunning(file_, tasks_);
    program_.cores = cores;
    program_.choices = {"--cores layers"};
  }

  Program Run() && {
    RefuseUnsupported();
    PlaceActivations();
    FindStrides();
    for (size_t i = 0; i < file_.inputs.size(); ++i) {
      const int index = file_.inputs[i];
      host_.AddInput(index, file_.normalisations[i],
                     ConvertImage(file_, index, file_.normalisations[i], tasks_));
      for (NodeTasks& share : shares_) ConvertImage(file_, index, file_.normalisations[i], share);
      host_.Pack(index);
    }
    for (size_t i = 0; i < file_.nodes.size(); ++i) {
      const Node& node = file_.nodes[i];
      // A port has tasks if the NPU pads its rows.
      if (IsPort(node)) {
        QueueAll(tasks_[i], std::nullopt);
        continue;
      }
      WithContext(fmt::format("operator {} ({})", program_.placements.size(), node.name),
                  [&] { Add(i); });
    }
    Submit();
    for (const int index : file_.outputs) host_.AddOutput(index);
    host_.Finish();

    constants_.resize(constants_.size() + file_.chip->limits.fetch_overrun);
    program_.buffers.push_back({std::ssize(constants_), std::move(constants_), "constants"});
    CheckLoaded(program_, DecoderFor);
    return std::move(program_);
  }

 private:
  // Names all the unsupported operators at once, so that the user need not find them one by one.
  void RefuseUnsupported() const {
    std::set<std::string> missing;
    for (const Node& node : file_.nodes) {
      if (!node.on_npu && !IsPort(node) && !Host::CanRun(node)) missing.insert(node.type);
    }
    if (missing.empty()) return;
    Fail(ErrorKind::kUnsupported, "it leaves operators to the CPU that are not supported: {}",
         Join({missing.begin(), missing.end()}, ", "));
  }

  // The activations share memory as the file says. It starts as 0, since some tasks read bytes that
  // none has written.
  void PlaceActivations() {
    for (const Entry& tensor : file_.tensors) {
      if (tensor.variable)
        program_.live_bytes = std::max(program_.live_bytes, tensor.offset + tensor.size);
    }
    const int64_t size = program_.live_bytes + file_.chip->limits.fetch_overrun;
    program_.buffers.push_back({size, {}, "activations"});
    program_.fills.push_back({{kActivations, 0}, size, 0});
  }

  // The file gives a cube's sizes, but not whether its planes are rounded up.
  void FindStrides() {
    TaskFields fields(*file_.chip);
    for (const std::vector<Task>& tasks : tasks_) {
      for (const Task& task : tasks) {
        fields.Apply(task);
        for (const CubeFields& cube : decoder_.Decode(fields).cubes) {
          const int64_t atoms = fields[*cube.group_stride] * cube.stride_unit / kAtomBytes;
          if (const auto at = fields.Target(*cube.address)) host_.SetStride(at->buffer, atoms);
        }
      }
    }
  }

  BufferRef Copy(int index) {
    const ByteView data = file_.tensors[index].data;
    const int64_t offset = std::ssize(constants_);
    Require(offset + data.size() <= most_constants_,
            "the RKNN model is damaged: its constants overlap");
    constants_.insert(constants_.end(), data.begin(), data.end());
    constants_.resize(RoundUp(constants_.size(), kAlignment));
    return places_[index] = {kConstants, offset};
  }

  BufferRef PlaceOf(int index) {
    if (file_.tensors[index].variable) return {kActivations, file_.tensors[index].offset};
    return places_.contains(index) ? places_.at(index) : Copy(index);
  }

  // The tasks that end a resize or load a table may write an atom of no meaning, into a tensor that
  // the file calls a constant. They get the spare memory after the activations instead.
  void DivertDummyOutput(Task& task) const {
    TaskFields fields(*file_.chip);
    fields.Apply(task);
    const DecodedTask decoded = decoder_.Decode(fields);
    const auto output = decoded.output ? fields.Target(*decoded.output->base) : std::nullopt;
    if (!output || output->buffer == kActivations ||
        (!decoded.clears && fields.table_entries().empty()))
      return;
    for (Task::Relocation& relocation : task.relocations) {
      if (decoder_.IsOutputAddress(task.words[relocation.word]))
        relocation.target = {kActivations, RoundUp(program_.live_bytes, kAtomBytes)};
    }
  }

  void Queue(Task task) {
    DivertDummyOutput(task);
    fields_.Apply(task);
    const DecodedTask decoded = decoder_.Decode(fields_);
    for (const Access& access : decoded.accesses) {
      const std::optional<BufferRef> target = fields_.Target(*access.base);
      Require(!access.writes() || !target || target->buffer == kActivations,
              "it writes to a constant");
    }
    const bool loads = !fields_.table_entries().empty();
    if (loads) table_ = task;
    // A table does not outlast its job.
    if (!loads && !has_table_ && table_ && decoded.lookup != nullptr) {
      queue_.tasks.insert(queue_.tasks.begin(), *table_);
      has_table_ = true;
    }
    has_table_ |= loads;
    queue_.tasks.push_back(std::move(task));
  }

  void QueueAll(std::vector<Task>& tasks, std::optional<int> op) {
    if (std::ssize(queue_.tasks) + std::ssize(tasks) >= file_.chip->max_job_tasks) Submit();
    for (Task& task : tasks) {
      for (Task::Relocation& relocation : task.relocations)
        relocation.target = PlaceOf(relocation.target.buffer) + relocation.target.offset;
      task.op = op;
      Queue(std::move(task));
    }
  }

  void Submit() {
    if (std::ssize(queue_.tasks) > file_.chip->max_job_tasks) {
      Fail(ErrorKind::kUnsupported, "it has an operator with more than the limit of {} tasks",
           file_.chip->max_job_tasks);
    }
    if (!queue_.tasks.empty()) program_.steps.emplace_back(std::exchange(queue_, {}));
    has_table_ = false;
  }

  int64_t MultiplyAccumulates(const Node& node) const {
    const Shape& out = file_.tensors[node.outputs[0]].shape;
    if (!node.type.starts_with("Conv") || node.inputs.size() < 2 || out.size() < 2) return 0;
    double macs = 1.0 * ElementCount(out) / out[1];
    for (const int size : file_.tensors[node.inputs[1]].shape) macs *= size;
    return macs > 0 && macs < 0x1p60 ? static_cast<int64_t>(macs) : 0;
  }

  // Each core's share is a job of its own. The job after them waits for them all.
  bool QueueShares(size_t node, int op) {
    size_t jobs = 0, tasks = 0;
    for (NodeTasks& share : shares_) {
      if (share[node].empty()) continue;
      Submit();
      tasks += share[node].size();
      QueueAll(share[node], op);
      queue_.beside = jobs++ > 0;
    }
    if (jobs == 0) return false;
    Submit();
    program_.placements[op].tasks = tasks;
    program_.placements[op].route += fmt::format(", on {} cores", jobs);
    return true;
  }

  void Add(size_t position) {
    const Node& node = file_.nodes[position];
    std::vector<Task>& tasks = tasks_[position];
    Require(!node.outputs.empty(), "it has no output");
    for (const int index : node.outputs)
      Require(file_.tensors[index].variable, "it writes to a constant");
    const TensorId output = host_.Describe(node.outputs[0]);
    program_.placements.push_back({.name = node.type,
                                   .output = output,
                                   .tasks = tasks.size(),
                                   .why_cpu = node.on_npu ? "" : "the file leaves it to the CPU",
                                   .route = !node.on_npu    ? "in the model's layout"
                                            : tasks.empty() ? "by addresses alone"
                                                            : "with the file's own tasks",
                                   .macs = MultiplyAccumulates(node)});
    if (!node.on_npu) {
      Submit();
      host_.Run(node);
      for (const int index : node.outputs) host_.Pack(index);
      return;
    }
    const int op = std::ssize(program_.placements) - 1;
    if (!QueueShares(position, op)) QueueAll(tasks, op);
    for (const int index : node.outputs) host_.Forget(index);
  }

  File file_;
  const TaskDecoder& decoder_ = DecoderFor(*file_.chip);
  NodeTasks tasks_;
  std::vector<NodeTasks> shares_;  // Where a node has tasks here, they run instead.
  Program program_{.chip = file_.chip, .reuses_memory = true, .foreign = true};
  Host host_;
  size_t most_constants_;
  Bytes constants_;
  std::map<int, BufferRef> places_;  // Where each constant has been copied to.
  NpuStep queue_;
  TaskFields fields_{*file_.chip};
  std::optional<Task> table_;  // The latest task that loads a table.
  bool has_table_ = false;
};

}  // namespace
}  // namespace rknn

Program LoadRknn(ByteView file, const ImportOptions& options, Cores cores) {
  return rknn::Loader(file, options, cores).Run();
}

std::vector<RknnGraph> DescribeRknn(ByteView file) {
  std::vector<RknnGraph> graphs(rknn::File(file).graph_count);
  for (size_t i = 0; i < graphs.size(); ++i) {
    const rknn::File one(file, i);
    graphs[i].chip = one.chip;
    graphs[i].has_plan_for_each_core = rknn::PlanFor(one, 1) != rknn::PlanFor(one, 0);
    for (size_t j = 0; j < one.inputs.size(); ++j)
      graphs[i].inputs.push_back(rknn::PortOf(one.tensors[one.inputs[j]], one.normalisations[j]));
    for (const int index : one.outputs)
      graphs[i].outputs.push_back(rknn::PortOf(one.tensors[index], {}));
  }
  return graphs;
}

}  // namespace rocket
