// SPDX-License-Identifier: MIT
#include "userspace/program/verify.h"

#include <algorithm>
#include <utility>

#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/program/scratch_rule.h"
#include "userspace/program/touches.h"

namespace rocket {
namespace {

using Kind = Finding::Kind;

constexpr size_t kMaxFindings = 100;

std::string Label(const hw::Field& field) {
  return fmt::format("{} ({:#06x})", field.name, field.offset);
}

// Returns where the access starts. Its buffer is -1 if the address field has no relocation.
BufferRef StartOf(const TaskFields& task, const Access& access) {
  return task.Target(*access.base).value_or(BufferRef{-1, 0}) + access.offset;
}

// Walks through a Program's steps in order, and tracks which bytes have been written so far.
class Examiner {
 public:
  Examiner(const Program& program, const TaskDecoder& decoder)
      : program_(program),
        decoder_(decoder),
        written_(program.buffers.size()),
        shared_(program.buffers.size()) {
    for (size_t i = 0; i < written_.size(); ++i) {
      const BufferPlan& buffer = program.buffers[i];
      written_[i].Mark(0, buffer.written_outside ? buffer.size : std::ssize(buffer.constants));
    }
    for (const auto& [id, cube] : program.cubes) {
      const Tensor& tensor = program.tensors.at(id);
      if (!InBounds(fmt::format("'{}'", tensor.name), cube.start, cube.layout.Extent(tensor)))
        continue;
      if (cube.shared) {
        shared_[cube.start.buffer].Mark(cube.start.offset,
                                        cube.layout.Extent(tensor) + cube.layout.Offset(0, 1));
      }
      if (cube.layout.interleaved || cube.shared) continue;
      cubes_[{cube.start.buffer, cube.start.offset}] = {cube.layout.Size(tensor.batch()),
                                                        cube.layout.Offset(0, 1)};
    }
    for (const Fill& fill : program.fills) {
      if (InBounds("a fill", fill.start, fill.size)) {
        written_[fill.start.buffer].Mark(fill.start.offset, fill.size, fill.value);
      }
    }
    std::vector<const NpuStep*> concurrent;
    for (const Step& step : program.steps) {
      const auto* npu = std::get_if<NpuStep>(&step);
      if (npu == nullptr || !npu->beside) concurrent.clear();
      if (npu != nullptr && npu->beside) CheckConcurrent(concurrent, *npu);
      if (npu != nullptr) concurrent.push_back(npu);
      std::visit([this](const auto& s) { Visit(s); }, step);
    }
  }

  std::vector<Finding> findings;

 private:
  void Add(Kind kind, int hazard, std::string message) {
    const bool repeated = !findings.empty() && findings.back().message == message;
    const size_t graver = kind == Kind::kOutOfBounds ? 2 : kind == Kind::kMisrouted;
    if (!repeated && findings.size() < kMaxFindings * (1 + graver))
      findings.push_back({kind, hazard, std::move(message)});
  }

  std::string Where(const hw::Field& field) const {
    return fmt::format("task {}: {}", task_index_, Label(field));
  }

  std::string NameOf(BufferRef at) const { return Printable(program_.buffers[at.buffer].name); }

  bool Fits(BufferRef at, int64_t size) const {
    return at.buffer >= 0 && static_cast<size_t>(at.buffer) < program_.buffers.size() &&
           at.offset >= 0 && size >= 0 && size <= program_.buffers[at.buffer].size - at.offset;
  }

  bool InBounds(const std::string& who, BufferRef at, int64_t size) {
    if (Fits(at, size)) return true;
    if (!Fits({at.buffer, 0}, 0)) {
      Add(Kind::kOutOfBounds, 0, fmt::format("{} points into no buffer", who));
      return false;
    }
    Add(Kind::kOutOfBounds, 0,
        fmt::format("{} reaches bytes {} to {} of '{}', which has {}", who, at.offset,
                    at.offset + size - 1, NameOf(at), program_.buffers[at.buffer].size));
    return false;
  }

  void Unwritten(const std::string& who, BufferRef at, int64_t offset) {
    Add(Kind::kUnwritten, 0,
        fmt::format("{} reads byte {} of '{}', which nothing has written", who, offset,
                    NameOf(at)));
  }

  void HostAccess(TensorId id, bool writes) {
    const Tensor& tensor = program_.tensors.at(id);
    const Cube& cube = program_.cubes.at(id);
    const std::string who = fmt::format("the host's copy of '{}'", tensor.name);
    const int64_t size = cube.layout.PlaneBytes(tensor);
    for (int batch = 0; batch < tensor.batch(); ++batch) {
      for (int group = 0; group < Groups(tensor); ++group) {
        const BufferRef at = cube.At(batch, group);
        if (!InBounds(who, at, size)) return;
        if (writes) {
          written_[at.buffer].Mark(at.offset, size);
          scratch_rule_.HostWrites(at, size);
        } else if (const auto gap = written_[at.buffer].FirstGap(at.offset, size)) {
          return Unwritten(who, at, *gap);
        }
      }
    }
  }

  void Visit(const CpuStep& step) {
    if (!step.in_cubes) return;
    for (const TensorId id : step.op.inputs) HostAccess(id, false);
    HostAccess(step.op.output(), true);
  }
  void Visit(const PackStep& step) { HostAccess(step.tensor, true); }
  void Visit(const UnpackStep& step) { HostAccess(step.tensor, false); }

  void Visit(const StageStep& step) {
    const StagedMatmul& product = program_.matmuls.at(step.matmul);
    if (product.softmax_beta) Visit(CollectStep{step.matmul - 1});
    const auto stage = [&](BufferRef at, int64_t size) {
      if (InBounds("a staged operand", at, size)) written_[at.buffer].Mark(at.offset, size);
    };
    stage(product.staged_left, product.layout.left_bytes());
    if (product.right) stage(product.staged_right, product.layout.right_bytes());
    // Sums that an earlier product left there do not count as written.
    if (Fits(product.sums, product.layout.result_bytes())) {
      written_[product.sums.buffer].Forget(product.sums.offset, product.layout.result_bytes());
    }
  }

  void Visit(const CollectStep& step) {
    const StagedMatmul& product = program_.matmuls.at(step.matmul);
    const char* const who = "the collection of a product's sums";
    if (!InBounds(who, product.sums, product.layout.result_bytes())) return;
    const auto gap =
        written_[product.sums.buffer].FirstGap(product.sums.offset, product.layout.result_bytes());
    if (gap) Unwritten(who, product.sums, *gap);
  }

  void Visit(const NpuStep& step) {
    const auto report = [this](const Finding& finding) { AddForTask(finding); };
    TaskFields task(*program_.chip);
    std::optional<TaskFields> before;
    bool has_table = false;
    int clearings_due = 0;
    const Finding uncleared{Kind::kUnknown, 0, "the resize before it lacks its clearing tasks"};
    for (const Task& words : step.tasks) {
      if (!RelocationsExist(words)) return;
      task.Apply(words);
      has_table |= !task.table_entries().empty();
      const DecodedTask decoded = decoder_.Decode(task);
      if (clearings_due > 0 && decoded.clearings_due == 0 && !decoded.clears) report(uncleared);
      clearings_due = decoded.clears ? clearings_due - 1 : decoded.clearings_due;
      const bool complete = decoder_.CheckRegisters(task, report);
      CheckAccesses(task, decoded, words.role);
      if (complete) {
        CheckStrides(task, decoded);
        if (decoded.lookup != nullptr && !has_table) {
          Hazard(
              34, *decoded.lookup,
              fmt::format("is {}, but no task of this job loads a table", task[*decoded.lookup]));
        }
        decoder_.FindHazards(program_, task, before ? &*before : nullptr, report);
      }
      before = task;
      ++task_index_;
    }
    if (clearings_due > 0) report(uncleared);
  }

  // Calls `visit(place, access)` for each access of the step that lies in a buffer.
  template <typename Visit>
  void ForEachAccess(const NpuStep& step, Visit visit) {
    TaskFields task(*program_.chip);
    for (const Task& words : step.tasks) {
      if (!RelocationsExist(words)) return;
      task.Apply(words);
      for (const Access& access : decoder_.Decode(task).accesses) {
        if (const BufferRef at = StartOf(task, access); Fits(at, access.size)) visit(at, access);
      }
    }
  }

  Touches TouchesOf(const NpuStep& step) {
    Touches touches;
    ForEachAccess(step, [&](BufferRef at, const Access& access) {
      touches.Add(at, access.size, access.writes());
    });
    return touches;
  }

  // Steps that run at once each need a core, and none may touch what another writes.
  void CheckConcurrent(const std::vector<const NpuStep*>& earlier, const NpuStep& step) {
    const auto overlaps = [&](const Task& task) { return decoder_.CanOverlap(task); };
    const auto clashes = [&](auto* other) { return TouchesOf(*other).Clashes(TouchesOf(step)); };
    if (earlier.empty() || std::ssize(earlier) >= program_.chip->cores ||
        !std::ranges::all_of(step.tasks, overlaps) || std::ranges::any_of(earlier, clashes)) {
      AddForTask({Kind::kHazard, 35, "its submit cannot run beside the one before (H35)"});
    }
  }

  bool RelocationsExist(const Task& task) {
    for (const Task::Relocation& relocation : task.relocations) {
      if (relocation.word >= task.words.size() || !Fits({relocation.target.buffer, 0}, 0)) {
        Add(Kind::kOutOfBounds, 0,
            fmt::format("task {}: a relocation names no word, or no buffer", task_index_));
        return false;
      }
    }
    return true;
  }

  void AddForTask(const Finding& finding) {
    // One suspect task is enough, and leaves room for other findings.
    if (finding.kind == Kind::kSuspect && std::exchange(suspected_, true)) return;
    Add(finding.kind, finding.hazard, fmt::format("task {}: {}", task_index_, finding.message));
  }

  void Hazard(int number, const hw::Field& field, const std::string& why) {
    AddForTask(Finding::Hazard(number, field, why));
  }

  // Every task that reads or writes a tensor's cube must agree on the distance between its groups.
  void CheckStrides(const TaskFields& task, const DecodedTask& decoded) {
    for (const auto& [address, stride, unit, use] : decoded.cubes) {
      if (use == Use::kSecondInput || (use == Use::kOutput && !decoded.output)) continue;
      const BufferRef at = task.Target(*address).value_or(BufferRef{-1, 0});
      auto cube = cubes_.upper_bound({at.buffer, at.offset});
      if (cube == cubes_.begin()) continue;
      const auto& [start, extent] = *--cube;
      if (start.first != at.buffer || at.offset >= start.second + extent.size) continue;
      if (task[*stride] * unit == extent.group_bytes) continue;
      Hazard(21, *stride, fmt::format("is not its tensor's, {}", extent.group_bytes / unit));
    }
  }

  void CheckAccesses(const TaskFields& task, const DecodedTask& decoded,
                     const std::optional<Task::Role>& role) {
    const std::optional<uint8_t> padding = decoder_.RequiredPadding(program_, task);
    const hw::Field* reported = nullptr;
    for (const Access& access : decoded.accesses) {
      if (access.base == reported || !task.Has(access.base->offset)) continue;
      const BufferRef at = StartOf(task, access);
      const size_t before = findings.size();
      const bool fits = Fits(at, access.size);
      const std::string wrong = fits ? scratch_rule_.Check(role, access, at) : "";
      if (!wrong.empty()) Add(Kind::kMisrouted, 0, Where(*access.base) + " " + wrong);
      if (!fits) {
        InBounds(Where(*access.base), at, access.size);
      } else if (access.writes()) {
        written_[at.buffer].Mark(at.offset, access.size);
      } else if (const auto gap = written_[at.buffer].FirstGap(at.offset, access.size)) {
        Unwritten(Where(*access.base), at, *gap);
      } else if (padding && access.use == Use::kInput &&
                 shared_[at.buffer].FirstGap(at.offset, 1) &&
                 written_[at.buffer].HasOtherFill(at.offset, access.size, *padding)) {
        Hazard(19, *access.base, "reads padding that is not the input's zero point");
      }
      if (findings.size() != before) reported = access.base;
    }
  }

  struct CubeSize {
    int64_t size;
    int64_t group_bytes;
  };

  const Program& program_;
  const TaskDecoder& decoder_;
  std::map<std::pair<int, int64_t>, CubeSize> cubes_;  // Keyed by buffer and offset.
  std::vector<WrittenBytes> written_;
  // These bytes belong to shared cubes, whose readers must have weights that cancel the padding.
  std::vector<WrittenBytes> shared_;
  ScratchRule scratch_rule_{program_};
  size_t task_index_ = 0;
  bool suspected_ = false;
};

}  // namespace

Finding Finding::Hazard(int number, const hw::Field& field, const std::string& why, char series) {
  return {Kind::kHazard, number, fmt::format("{} {} ({}{})", Label(field), why, series, number)};
}

std::vector<Finding> Examine(const Program& program, DecoderLookup decoders) {
  return Examiner(program, decoders(*program.chip)).findings;
}

void Verify(const Program& program, DecoderLookup decoders, int intended) {
  for (const Finding& finding : Examine(program, decoders)) {
    if (finding.hazard == intended) continue;
    Fail(ErrorKind::kInternal, "the compiled program is unsound: {}", finding.message);
  }
}

std::vector<std::string> VerifyForeign(const Program& program, DecoderLookup decoders) {
  std::vector<Finding> findings = Examine(program, decoders);
  std::stable_partition(findings.begin(), findings.end(),
                        [](const Finding& one) { return one.kind == Kind::kMisrouted; });
  std::vector<std::string> warnings;
  for (const Finding& finding : findings) {
    Require(finding.kind != Kind::kOutOfBounds, "{}", finding.message);
    warnings.push_back(finding.message);
  }
  return warnings;
}

}  // namespace rocket
