// SPDX-License-Identifier: MIT
// Puts the file's tasks and the CPU's steps in order, and gives the tensors their memory.
#include <algorithm>

#include "userspace/base/text.h"
#include "userspace/frontends/rknn/host.h"
#include "userspace/frontends/rknn/rknn.h"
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

class Loader {
 public:
  Loader(ByteView bytes, int core)
      : file_(bytes),
        tasks_(TasksByNode(file_, PlanFor(file_, core))),
        host_(file_, bytes.size(), program_),
        most_constants_(4 * bytes.size() + (1 << 20)) {}

  Program Run() && {
    RefuseUnsupported();
    PlaceActivations();
    FindStrides();
    for (size_t i = 0; i < file_.inputs.size(); ++i) {
      const int index = file_.inputs[i];
      host_.AddInput(index, file_.normalisations[i],
                     ConvertImage(file_, index, file_.normalisations[i], tasks_));
      host_.Pack(index);
    }
    for (size_t i = 0; i < file_.nodes.size(); ++i) {
      const Node& node = file_.nodes[i];
      if (IsPort(node)) continue;
      WithContext(fmt::format("operator {} ({})", program_.placements.size(), node.name),
                  [&] { Add(node, tasks_[i]); });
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
    if (file_.chip != &hw::DefaultChip()) {
      Fail(ErrorKind::kUnsupported,
           "it was compiled for the {}, whose .rknn files cannot be run; give the model that it "
           "was made from",
           file_.chip->name);
    }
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

  // Tells the verifier where an exNorm may read and write. Its inputs are the data, gamma, beta and
  // the scratch.
  void RouteNorm(const Node& node, std::vector<Task>& tasks) {
    const auto variable = [&](size_t input) { return file_.tensors[node.inputs[input]].variable; };
    if (node.type != "exNorm" || node.inputs.size() < 4 || variable(1) || variable(2) ||
        !variable(3))
      return;
    const auto extent = [&](int index) {
      return Extent{PlaceOf(index), file_.tensors[index].size};
    };
    ScratchUse use{extent(node.inputs[0]),
                   extent(node.inputs[3]),
                   extent(node.outputs[0]),
                   {Copy(node.inputs[1])}};
    Copy(node.inputs[2]);
    use.affine.size = std::ssize(constants_) - use.affine.start.offset;
    AssignRoles(decoder_, node, std::ssize(program_.scratch_uses), tasks);
    program_.scratch_uses.push_back(use);
  }

  // The tasks that end a resize write an atom of no meaning, into a tensor that the file calls a
  // constant. They get the spare memory after the activations instead.
  void DivertClearing(Task& task) const {
    TaskFields fields = fields_;
    fields.Apply(task);
    if (!decoder_.Decode(fields).clears) return;
    for (Task::Relocation& relocation : task.relocations) {
      if (decoder_.IsOutputAddress(task.words[relocation.word]))
        relocation.target = {kActivations, RoundUp(program_.live_bytes, kAtomBytes)};
    }
  }

  void Queue(Task task) {
    DivertClearing(task);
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

  void Submit() {
    if (std::ssize(queue_.tasks) > file_.chip->max_job_tasks) {
      Fail(ErrorKind::kUnsupported, "it has more than the limit of {} tasks in one job",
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

  void Add(const Node& node, std::vector<Task>& tasks) {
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
    RouteNorm(node, tasks);
    for (Task& task : tasks) {
      for (Task::Relocation& relocation : task.relocations) {
        relocation.target = PlaceOf(relocation.target.buffer) + relocation.target.offset;
      }
      task.op = std::ssize(program_.placements) - 1;
      Queue(std::move(task));
    }
    for (const int index : node.outputs) host_.Forget(index);
  }

  File file_;
  const TaskDecoder& decoder_ = DecoderFor(*file_.chip);
  std::vector<std::vector<Task>> tasks_;  // The tasks of each node.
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

Program LoadRknn(ByteView file, int core) { return rknn::Loader(file, core).Run(); }

}  // namespace rocket
