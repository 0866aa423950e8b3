// SPDX-License-Identifier: MIT
// What sets one chip's NPU apart from another's, as numbers. Code outside a chip's own folders
// takes every size, limit and count of cores from here.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "userspace/hw/field.h"

namespace rocket::hw {

// The convolution buffer (CBUF) holds a task's input rows in its feature area, and the weights
// stream through the rest. Areas are counted in granules.
struct ConvolutionBuffer {
  int granules;
  int granule_bytes;
  int bank_bytes;
  std::span<const int> feature_areas;  // These are the sizes that work, from the smallest.
  int plain_area;                      // A larger one is a Form of its own.
  int usual_area;                      // A larger one is used only if a layer needs it.
  int matmul_area;
  int kept_weight_bytes;  // A task that keeps rows must also keep its weights, up to this size.
  // If this is set, weights that do not fit stream through at least so many whole banks, and int8
  // ones through one more. Otherwise they always stream, a pass at a time.
  int streaming_banks;
};

// Each member is the most that one task can take.
struct Limits {
  int dimension;  // This bounds any side of a task, and a depthwise or pooling task's channels.
  int columns;    // These five are for a convolution.
  int rows;
  int kernel;
  int stride;
  int padding;
  int direct_pass;  // The DPU writes this many channels at a time.
  int depthwise_pass;
  int depthwise_weight_bytes;  // Each depthwise weight takes this much room.
  int half_kernel_bytes;       // This bounds the weights of a depthwise task in fp16.
  int direct_channels;
  int weight_bytes;
  int packed_channels;  // These two bound a first layer that reads a packed image.
  int packed_kernel;
  int pool_kernel;  // This bounds a pool's stride too.
  int pool_columns;
  int tall_pool_columns;  // This holds for a window of more than two rows.
  int wide_pool_kernel;   // A max pool up to this tall takes at least `wide_pool_columns`.
  int wide_pool_columns;
  int elementwise_rows;
  int row_gap;         // The writer can skip this many atoms after a row.
  int matmul_columns;  // A product of int8 must also keep to the limits of a direct convolution.
  int matmul_least_columns;
  int matmul_depth;
  int int4_rows;
  int fetch_overrun;  // A fetch may run this many bytes past a task's constants.
};

// The ways of working, beyond its limits, that the planner must allow for.
struct Habits {
  // A convolution writes all the channels of its last pass, and so past the end of its tensor.
  bool writes_whole_passes;
  // Each pixel of a packed image takes an atom in the buffer, and is padded as a cube's would be.
  bool packs_images_as_cubes;
  // Products read and write plain rows. They have no int4 weights, which are held as fp16.
  bool plain_products;
  bool clamps_from_zero;  // A float's lower bound can only be 0, and it has no upper one without.
  bool floats_vary;   // The last bits of a float sum may differ from core to core, and run to run.
  int resize_resets;  // So many tasks must follow a nearest resize, to clear what it leaves.
};

// The terms of the cost model. Times are in microseconds, and rates in bytes a microsecond.
// docs/performance.md has the source and the error of each.
struct Rates {
  double default_mhz;   // The driver sets this clock unless an overlay says otherwise.
  double mainline_mhz;  // Mainline's driver leaves the clock as the device tree has it.
  double macs_per_cycle;
  double cycles_per_result;  // The DPU takes this long for each value that it makes.
  double kick_time;          // The driver takes this long to start a task that is not linked.
  double depthwise_macs_per_cycle;
  double task_time;
  double start_time;  // A task that no other has linked to takes this much longer.
  double weight_rate;
  double shared_rate;  // All the cores together move no more than this.
  double read_rate;
  double write_rate;
  double unhidden;  // Of two overlapping times, this share of the shorter is added to the longer.
};

// A .rknn file stores its tasks as several plans, one after another. Each is for one core, or is
// one core's share of a network that is split between several.
struct RknnPlan {
  const char* name;
  // If this is set, the plan has as many tasks as the operators' task counts add up to. Otherwise
  // the file lists where it starts. `entry` is the index into the counts or into that list.
  bool counted;
  size_t entry;
};

struct Chip {
  const char* name;  // Saved Programs hold it, so it never changes.
  const RegisterMap* registers;
  // A task starts by writing the registers of these fields, as far as it enables their blocks.
  std::span<const Field* const> opening_fields;
  // A trailer links to the next task by writing these two fields.
  const Field* link_address;
  const Field* link_word_pairs;
  // A task loads a lookup table by selecting it, and then writing each entry to one register.
  const Field* table_select;
  const Field* table_entry;
  int64_t max_task_words;
  int cores;
  int64_t max_job_tasks;  // The most tasks that one chain can link.
  ConvolutionBuffer buffer;
  Limits limits;
  Habits habits;
  Rates rates;
  std::span<const RknnPlan> rknn_plans;
};

// Returns the last words of a task. They start `blocks` and, in a chain, link to the next task.
std::array<uint64_t, kTrailerWords> Trailer(const Chip& chip, uint32_t blocks,
                                            std::optional<TaskLocation> next);

std::span<const Chip* const> Chips();

// Returns text such as "RK3576 or RK3588".
std::string ChipNames();

// Returns null if no chip has that name. Upper and lower case count as the same.
const Chip* FindChip(std::string_view name);

// The chip that is simulated and compiled for unless another is named.
const Chip& DefaultChip();

}  // namespace rocket::hw
