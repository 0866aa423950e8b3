// SPDX-License-Identifier: MIT
// Programs for linear layers whose int8 weights the runtime holds, and binds to them for each use.
// So all layers of one shape share a Program.
#pragma once

#include <span>

#include "userspace/npu/target.h"
#include "userspace/program/program.h"

namespace rocket::npu {

struct LinearPlan {
  // A row of floats is staged as its high bytes and its low ones, whatever the count of rows. So a
  // row's results never depend on the rows that come with it.
  static constexpr int kTerms = 2;
  static constexpr int kMaxDepth = 1 << 16;
  // These are the first buffers of each Program. One for each panel's weights follows.
  enum { kRowsBuffer, kSumsBuffer, kFirstPanelBuffer };
  static const int64_t kRowsBytes, kSumsBytes;

  // Cuts a matrix into panels of columns, each of which fits a submit at any count of rows.
  std::vector<MatmulLayout> Panels(int depth, int columns) const;
  // Returns how many of `rows` the next submit takes.
  static int RowsAtOnce(const MatmulLayout& panel, int rows);
  // Returns the layout for so many. Only powers of two are compiled, with unused rows at the end.
  static MatmulLayout Launch(MatmulLayout panel, int rows);
  // Returns how many of these launched panels, from the first, one submit takes.
  static size_t PanelsAtOnce(std::span<const MatmulLayout> panels);
  // Returns all that sets their Program apart from others.
  static std::vector<int> KeyOf(std::span<const MatmulLayout> panels);
  // Returns the Program that multiplies the same rows by each of them, with a job for each core.
  Program Compile(std::span<const MatmulLayout> panels) const;

  Target target;
  int cores;
};

}  // namespace rocket::npu
