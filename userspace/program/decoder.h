// SPDX-License-Identifier: MIT
// What the verifier, the cost model and the runtime need to know about tasks that are already
// encoded. Each chip implements TaskDecoder in its own folder under npu/.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "userspace/base/function_ref.h"
#include "userspace/program/cost.h"
#include "userspace/program/task_fields.h"

namespace rocket {

// What a task uses some memory for. Weights, coefficients and tables all count as constants.
enum class Use { kInput, kSecondInput, kConstants, kOutput };

// A run of bytes that a task reads or writes.
struct Access {
  const hw::Field* base;  // The address field that `offset` counts from.
  int64_t offset;
  int64_t size;
  Use use;
  bool has_gaps = false;  // A write may leave some of these bytes as they are.

  bool writes() const { return use == Use::kOutput; }
};

// A pair of fields that say where a cube starts and how far apart its channel groups lie.
struct CubeFields {
  const hw::Field* address;
  const hw::Field* group_stride;
  int stride_unit;  // The bytes that one step of the stride stands for.
  Use use;
};

struct TaskOutput {
  const hw::Field* base;
  int64_t channels, height, width;
  int element_bytes;
};

struct DecodedTask {
  // The reads come first. Some may be missing if the decoder does not know this kind of task.
  std::vector<Access> accesses;
  std::vector<CubeFields> cubes;
  std::optional<TaskOutput> output;  // It is empty if the task writes nothing.
  bool reads_floats = false;
  cost::Traffic traffic;
  // If the task looks values up in a table, this is the field that makes it do so.
  const hw::Field* lookup = nullptr;
  // If the task reads a packed int8 image through the converter, this counts the image's channels.
  int image_channels = 0;
  // A resize leaves the chip in a state that this many clearing tasks must undo. Only another
  // resize may come before them.
  int clearings_due = 0;
  bool clears = false;
  bool keeps_weights = false;  // It uses those that the task before it fetched.
};

// Something that the verifier has found wrong with a Program.
struct Finding {
  // A suspect task is only inferred to go wrong, so a saved Program that has one still runs.
  enum class Kind { kOutOfBounds, kUnwritten, kUnknown, kHazard, kMisrouted, kSuspect };

  // Reports a hazard that is due to `field`. `why` continues after the field's name, as in "is 0".
  static Finding Hazard(int number, const hw::Field& field, const std::string& why,
                        char series = 'H');

  Kind kind;
  int hazard;           // Its number in docs/hazards.md, or 0 if it has none.
  std::string message;  // It names the task, the register and the field.
};

enum class TaskKind { kConvolution, kMatmul, kElementwise, kPooling, kOther };

// The image converter turns each byte of a channel into byte * gain + offset.
struct ChannelConversion {
  double gain;
  double offset;
};

class TaskDecoder {
 public:
  virtual DecodedTask Decode(const TaskFields& task) const = 0;
  virtual TaskKind KindOf(const Task& task) const = 0;
  virtual bool IsOutputAddress(uint64_t word) const = 0;

  // Reports words that write no known register, and registers that the task needs but no task of
  // its job has written. Returns false if it found one of the latter.
  virtual bool CheckRegisters(const TaskFields& task, FunctionRef<const Finding&> report) const = 0;
  // Reports the values with which a board is known to hang or to give wrong data. `before` is the
  // previous task of the same job, or null.
  virtual void FindHazards(const Program& program, const TaskFields& task, const TaskFields* before,
                           FunctionRef<const Finding&> report) const = 0;
  // Returns the byte that the input's padding channels must hold, if the result depends on them.
  virtual std::optional<uint8_t> RequiredPadding(const Program& program,
                                                 const TaskFields& task) const = 0;

  // Whether the task uses data that the task before it left on the chip, and so must be chained.
  virtual bool NeedsChain(const Task& task) const = 0;
  // Returns the least task that copies one atom, which shows that the tasks before it have run. It
  // returns nothing if the chip is not run by a driver that leaves that in doubt.
  virtual std::optional<Task> AtomCopy(BufferRef from, BufferRef to) const = 0;

  // Returns the words that start the task and, in a chain, link it to the next.
  virtual std::array<uint64_t, hw::kTrailerWords> Trailer(
      const Task& task, std::optional<hw::TaskLocation> next) const = 0;

  // Jobs can run at once only if they keep to different parts of whatever the cores share. Each
  // part is called a lane, and tasks are compiled for lane 0. CanOverlap() says whether a task can
  // be moved to another lane, and whether the driver would then run it beside another job.
  virtual bool CanOverlap(const Task& task) const = 0;
  virtual void MoveToLane(Task& task, int lane) const = 0;

  // Fills in the image converter, which a .rknn file leaves for its runtime to set. Returns false
  // if the converter cannot hold these values.
  virtual bool SetImageConverter(Task& task, std::span<const ChannelConversion> channels) const = 0;

 protected:
  // Decoders are constants that are never destroyed, so threads may use them while a process exits.
  ~TaskDecoder() = default;
};

// This folder knows no chip, so its callers pass it DecoderFor() from npu/chips.h.
using DecoderLookup = const TaskDecoder& (*)(const hw::Chip& chip);

}  // namespace rocket
