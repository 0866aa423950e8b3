// SPDX-License-Identifier: MIT
// What sets one chip's NPU apart from another's, as numbers. Code outside a chip's own folders
// takes every size, limit and count of cores from here.
#pragma once

#include <cstdint>
#include <span>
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
  int usual_area;                      // A larger one is used only if a layer needs it.
  int kept_weight_bytes;  // A task that keeps rows must also keep its weights, up to this size.
};

// Each member is the most that one task can take.
struct Limits {
  int dimension;  // This bounds a plane's width, and a depthwise or pooling task's channels.
  int kernel;
  int stride;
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
  int wide_pool_kernel;  // A max pool up to this tall takes at least `wide_pool_columns`.
  int wide_pool_columns;
  int elementwise_rows;
  int matmul_columns;  // This bounds a product of floats. One of int8 is a direct convolution.
  int matmul_least_columns;
  int matmul_depth;
  int int4_rows;
  int fetch_overrun;  // A fetch may run this many bytes past a task's constants.
};

// The terms of the cost model. Times are in microseconds, and rates in bytes a microsecond.
// docs/performance.md has the source and the error of each.
struct Rates {
  double default_mhz;  // The driver sets this clock unless an overlay says otherwise.
  double macs_per_cycle;
  double depthwise_macs_per_cycle;
  double task_time;
  double weight_rate;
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
  Rates rates;
  std::span<const RknnPlan> rknn_plans;
};

// Returns null if no chip has that name. Upper and lower case count as the same.
const Chip* FindChip(std::string_view name);

// The chip that is simulated and compiled for unless another is named.
const Chip& DefaultChip();

}  // namespace rocket::hw
