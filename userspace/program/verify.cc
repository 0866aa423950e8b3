// SPDX-License-Identifier: MIT
#include "userspace/program/verify.h"

#include <algorithm>
#include <utility>

#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/program/footprint.h"
#include "userspace/program/hazards.h"
#include "userspace/program/patch.h"
#include "userspace/program/scratch_rule.h"
#include "userspace/program/written.h"

namespace rocket {
namespace {

using Kind = Finding::Kind;

constexpr size_t kMaxFindings = 100;

class Examiner {
 public:
  explicit Examiner(const Program& program)
      : program_(program), written_(program.buffers.size()), shared_(program.buffers.size()) {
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
    const NpuStep* before = nullptr;
    for (const Step& step : program.steps) {
      const auto* npu = std::get_if<NpuStep>(&step);
      if (npu != nullptr && npu->beside) CheckApart(before, *npu);
      std::visit([this](const auto& s) { Visit(s); }, step);
      before = npu;
    }
  }

  std::vector<Finding> findings;

 private:
  void Add(Kind kind, int hazard, std::string message) {
    const bool repeated = !findings.empty() && findings.back().message == message;
    const size_t room = kMaxFindings * (kind == Kind::kOutOfBounds ? 3
                                        : kind == Kind::kMisrouted ? 2
                                                                   : 1);
    if (!repeated && findings.size() < room) findings.push_back({kind, hazard, std::move(message)});
  }

  std::string Where(const hw::Field& field) const {
    return fmt::format("task {}: {} ({:#06x})", task_index_, field.name, field.offset);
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
    const bool image = cube.layout.interleaved;
    const int64_t size = tensor.pixels() * (image ? tensor.channels() : 16);
    for (int batch = 0; batch < tensor.batch(); ++batch) {
      for (int group = 0; group < DivideUp(tensor.channels(), kGroupChannels); ++group) {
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
    HostAccess(step.op.output, true);
  }
  void Visit(const PackStep& step) { HostAccess(step.tensor, true); }
  void Visit(const UnpackStep& step) { HostAccess(step.tensor, false); }

  void Visit(const StageStep& step) {
    const StagedMatmul& product = program_.matmuls.at(step.matmul);
    const auto stage = [&](BufferRef at, int64_t size) {
      if (InBounds("a staged operand", at, size)) written_[at.buffer].Mark(at.offset, size);
    };
    stage(product.staged_left, product.layout.left_bytes());
    if (product.right) stage(product.staged_right, product.layout.right_bytes());
    // What an earlier product left there is of no use.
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
    TaskFields task;
    std::optional<TaskFields> before;
    bool has_table = false;
    for (const Task& words : step.tasks) {
      if (!RelocationsExist(words)) return;
      task.Apply(words);
      has_table |= !task.table_entries().empty();
      const bool whole = RegistersAreWritten(task);
      CheckAccesses(task, words.role);
      if (whole) {
        CheckStrides(task);
        if (task.Enables(hw::rk3576::dpu::kBlock) && !task[hw::rk3576::dpu::kLutBypass] &&
            !has_table) {
          Hazard(34, hw::rk3576::dpu::kLutBypass, "is 0, but no task of this job loads a table");
        }
        FindHazards(program_, task, before ? &*before : nullptr,
                    [this](int hazard, const hw::Field& field, const std::string& why) {
                      Hazard(hazard, field, why);
                    });
        if (ReusesStreamedWeights(task) && !std::exchange(suspected_, true)) {
          Add(Kind::kSuspect, 20,
              Where(hw::rk3576::cna::kContinuesReuse) +
                  " reuses more weights than the buffer holds (H20)");
        }
      }
      before = task;
      ++task_index_;
    }
  }

  // Calls `visit(place, access)` for each access of the step that lies in a buffer.
  template <typename Visit>
  void ForEachAccess(const NpuStep& step, Visit visit) {
    TaskFields task;
    for (const Task& words : step.tasks) {
      if (!RelocationsExist(words)) return;
      task.Apply(words);
      for (const Access& access : AccessesOf(task)) {
        const BufferRef at = task.Target(*access.base).value_or(BufferRef{-1, 0}) + access.offset;
        if (Fits(at, access.size)) visit(at, access);
      }
    }
  }

  // Of two steps that run at once, neither may touch what the other writes.
  void CheckApart(const NpuStep* first, const NpuStep& second) {
    bool apart =
        first != nullptr && !first->beside && std::ranges::all_of(second.tasks, CanOverlap);
    for (const auto& [writer, other] : {std::pair(first, &second), std::pair(&second, first)}) {
      if (!apart) break;
      std::map<int, WrittenBytes> written;
      ForEachAccess(*writer, [&](BufferRef at, const Access& access) {
        if (access.writes) written[at.buffer].Mark(at.offset, access.size);
      });
      ForEachAccess(*other, [&](BufferRef at, const Access& access) {
        WrittenBytes& bytes = written[at.buffer];
        const int64_t end = at.offset + access.size;
        apart &= bytes.FirstGap(at.offset, 1) && bytes.EndOfGap(at.offset, end) >= end;
      });
    }
    if (apart) return;
    Add(Kind::kHazard, 35,
        fmt::format("task {}: its submit cannot run beside the one before (H35)", task_index_));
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

  void Hazard(int hazard, const hw::Field& field, const std::string& why) {
    Add(Kind::kHazard, hazard, fmt::format("{} {} (H{})", Where(field), why, hazard));
  }

  bool RegistersAreWritten(const TaskFields& task) {
    for (const uint64_t word : task.unknown_words()) {
      const auto command = hw::Command::FromWord(word);
      if (command.offset == 0x4040) {
        Hazard(7, hw::rk3576::dpu::kBsControl, "is written where the RK3588 has it");
      } else if (command.target != hw::rk3576::kTargetWindowCopy) {
        Add(Kind::kUnknown, 0,
            fmt::format("task {}: {:#018x} writes no known register", task_index_, word));
      }
    }
    if (task.blocks() == 0) Hazard(2, hw::rk3576::pc::kStart, "enables no block");
    const hw::Block* reported = nullptr;
    for (const hw::Register& reg : hw::rk3576::kRegisters.all) {
      if (!task.Enables(*reg.block) || task.Has(reg) || reg.block == reported) continue;
      reported = reg.block;
      const bool is_first = reg.offset == reg.block->base + 4;
      Hazard(is_first ? 2 : 8, *reg.fields[0],
             is_first ? "is not written, though its block is enabled"
                      : "is left to an earlier job's value");
    }
    return reported == nullptr;
  }

  // Whoever reads or writes a tensor's cube must take its groups to be equally far apart.
  void CheckStrides(const TaskFields& task) {
    const auto check = [&](const hw::Field& address, const hw::Field& stride, int unit) {
      const BufferRef at = task.Target(address).value_or(BufferRef{-1, 0});
      auto cube = cubes_.upper_bound({at.buffer, at.offset});
      if (!task.Enables(*hw::rk3576::kRegisters.Find(address.offset)->block) ||
          cube == cubes_.begin())
        return;
      const auto& [start, extent] = *--cube;
      if (start.first != at.buffer || at.offset >= start.second + extent.size) return;
      if (task[stride] * unit == extent.group_bytes) return;
      Hazard(21, stride, fmt::format("is not its tensor's, {}", extent.group_bytes / unit));
    };
    check(hw::rk3576::cna::kFeatureAddress, hw::rk3576::cna::kGroupStride, kAtomBytes);
    if (OutputOf(task))
      check(hw::rk3576::dpu::kOutputAddress, hw::rk3576::dpu::kGroupStride, kAtomBytes);
    check(hw::rk3576::ppu_rdma::kSourceAddress, hw::rk3576::ppu_rdma::kGroupStrideBytes, 1);
    check(hw::rk3576::ppu::kOutputAddress, hw::rk3576::ppu::kGroupStrideBytes, 1);
  }

  void CheckAccesses(const TaskFields& task, const std::optional<Task::Role>& role) {
    const hw::Field* reported = nullptr;
    for (const Access& access : AccessesOf(task)) {
      if (access.base == reported || !task.Has(*hw::rk3576::kRegisters.Find(access.base->offset)))
        continue;
      const BufferRef at = task.Target(*access.base).value_or(BufferRef{-1, 0}) + access.offset;
      const size_t before = findings.size();
      if (Fits(at, access.size)) {
        const std::string wrong =
            role ? scratch_rule_.Check(*role, access, at) : scratch_rule_.CheckOther(access, at);
        if (!wrong.empty()) Add(Kind::kMisrouted, 0, Where(*access.base) + " " + wrong);
      }
      if (!Fits(at, access.size)) {
        InBounds(Where(*access.base), at, access.size);
      } else if (access.writes) {
        written_[at.buffer].Mark(at.offset, access.size);
      } else if (const auto gap = written_[at.buffer].FirstGap(at.offset, access.size)) {
        Unwritten(Where(*access.base), at, *gap);
      } else if (access.base == &hw::rk3576::cna::kFeatureAddress &&
                 shared_[at.buffer].FirstGap(at.offset, 1) &&
                 written_[at.buffer].HasOtherFill(at.offset, access.size,
                                                  task[hw::rk3576::cna::kPadValue]) &&
                 SumsItsInputs(program_, task)) {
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
  std::map<std::pair<int, int64_t>, CubeSize> cubes_;  // By buffer and offset.
  std::vector<WrittenBytes> written_;
  // The cubes whose readers must have weights that cancel the padding.
  std::vector<WrittenBytes> shared_;
  ScratchRule scratch_rule_{program_};
  size_t task_index_ = 0;
  bool suspected_ = false;  // Once is enough, and leaves room for other findings.
};

}  // namespace

std::vector<Finding> Examine(const Program& program) { return Examiner(program).findings; }

void Verify(const Program& program, int intended) {
  for (const Finding& finding : Examine(program)) {
    if (finding.hazard == intended) continue;
    Fail(ErrorKind::kInternal, "the compiled program is unsound: {}", finding.message);
  }
}

std::vector<std::string> VerifyForeign(const Program& program) {
  std::vector<Finding> findings = Examine(program);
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
