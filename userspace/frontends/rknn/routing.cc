// SPDX-License-Identifier: MIT
#include "userspace/frontends/rknn/routing.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/npu/chips.h"
#include "userspace/program/written.h"

namespace rocket::rknn {
namespace {

// Follows the tasks of one operator. It asks nothing of their order or kinds, which vary with the
// operator's size, but only that the data flows from the input through the scratch to the output.
class Routing {
 public:
  Routing(const File& file, const Node& node) : file_(file), node_(node) {}

  void Add(const Task& task, size_t index) {
    TaskFields fields(*file_.chip);
    fields.Apply(task);
    std::vector<Touch>& touches = tasks_.emplace_back();
    for (const Access& access : DecoderFor(*file_.chip).Decode(fields).accesses) {
      if (const auto base = fields.Target(*access.base))
        touches.push_back({index, access, base->buffer, base->offset + access.offset});
    }
  }

  void Check() const {
    const bool has_scratch =
        std::ranges::any_of(node_.inputs, [&](int index) { return file_.tensors[index].scratch; });
    const bool is_norm = node_.type == "exNorm" && !node_.inputs.empty();
    std::set<int> written;
    for (const std::vector<Touch>& task : tasks_) {
      for (const Touch& touch : task) {
        const Entry& tensor = file_.tensors[touch.tensor];
        const bool input = std::ranges::count(node_.inputs, touch.tensor) > 0;
        if (tensor.scratch && !input) Refuse(touch, "uses another operator's scratch");
        if (is_norm && tensor.variable && !input && !IsOutput(touch))
          Refuse(touch, "uses another operator's tensor");
        if (!touch.access.writes() || !tensor.variable) continue;
        if (has_scratch && !tensor.scratch && !IsOutput(touch))
          Refuse(touch, "writes neither the scratch nor the output");
        written.insert(touch.tensor);
      }
    }
    if (is_norm) CheckNormOutput(), CheckNormScratch();
    for (const int index : node_.outputs) {
      Require(!has_scratch || tasks_.empty() || written.contains(index),
              "a pass is misrouted: none writes '{}'", file_.tensors[index].name);
    }
  }

 private:
  struct Touch {
    size_t task;
    Access access;
    int tensor;
    int64_t offset;
  };

  bool IsOutput(const Touch& touch) const {
    return std::ranges::count(node_.outputs, touch.tensor) > 0;
  }

  [[noreturn]] void Refuse(const Touch& touch, const char* why) const {
    Fail(ErrorKind::kInput, "task {} is misrouted: {} ({:#06x}) {}, '{}'", touch.task,
         touch.access.base->name, touch.access.base->offset, why, file_.tensors[touch.tensor].name);
  }

  // Only a norm's last passes write its output. They read the scratch, and apply gamma and beta.
  void CheckNormOutput() const {
    WrittenBytes output;
    std::map<int, const Touch*> applied_early;
    for (const std::vector<Touch>& task : tasks_) {
      const bool last = !task.empty() && task.back().access.writes() && IsOutput(task.back());
      for (const Touch& touch : task) {
        if (IsOutput(touch)) {
          if (!touch.access.writes()) Refuse(touch, "reads the output");
          if (!touch.access.has_gaps && output.AnyWritten(touch.offset, touch.access.size))
            Refuse(touch, "writes the output again");
          output.Mark(touch.offset, touch.access.size);
        } else if (touch.tensor == node_.inputs.front()) {
          if (last) Refuse(touch, "has the last pass read the input");
        } else if (IsAffine(touch)) {
          if (!last) applied_early.try_emplace(touch.tensor, &touch);
          if (last && applied_early.contains(touch.tensor))
            Refuse(*applied_early[touch.tensor], "applies what the last pass applies again");
        }
      }
    }
  }

  // Gamma and beta come between the data and the scratch, if they are not left out.
  bool IsAffine(const Touch& touch) const {
    const auto scratch =
        std::ranges::find_if(node_.inputs, [&](int index) { return file_.tensors[index].scratch; });
    return std::find(node_.inputs.begin(), scratch, touch.tensor) != scratch;
  }

  // Some later pass must read what each one leaves in the scratch, so this goes backwards.
  void CheckNormScratch() const {
    std::map<int, WrittenBytes> wanted;
    for (auto task = tasks_.rbegin(); task != tasks_.rend(); ++task) {
      const Touch* write = nullptr;
      bool used = false;
      for (const Touch& touch : *task) {
        if (!touch.access.writes() || !file_.tensors[touch.tensor].scratch) continue;
        write = &touch;
        used |= wanted[touch.tensor].AnyWritten(touch.offset, touch.access.size);
        if (!touch.access.has_gaps) wanted[touch.tensor].Forget(touch.offset, touch.access.size);
      }
      if (write != nullptr && !used) Refuse(*write, "writes what no later pass reads");
      for (const Touch& touch : *task) {
        if (!touch.access.writes()) wanted[touch.tensor].Mark(touch.offset, touch.access.size);
      }
    }
  }

  const File& file_;
  const Node& node_;
  std::vector<std::vector<Touch>> tasks_;
};

}  // namespace

void CheckRouting(const File& file, const std::vector<std::vector<Task>>& tasks_by_node) {
  size_t index = 0;
  for (size_t i = 0; i < file.nodes.size(); ++i) {
    const Node& node = file.nodes[i];
    Routing routing(file, node);
    for (const Task& task : tasks_by_node[i]) routing.Add(task, index++);
    WithContext(fmt::format("{} ({})", node.type, node.name), [&] { routing.Check(); });
  }
}

}  // namespace rocket::rknn
