// SPDX-License-Identifier: MIT
// Turns a formula of one float tensor, such as x * sigmoid(x), into a table that is interpolated.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "userspace/ir/graph.h"
#include "userspace/ir/ops/lowered.h"

namespace rocket {

class CurveFitter {
 public:
  // A table has `knots` values. No operator whose output is `barred` becomes part of one.
  CurveFitter(const Graph& graph, const std::vector<bool>& barred, int knots);

  // Returns one operator that computes `id` from the earliest tensor that it can, about as finely
  // as fp16 holds the table's largest value. It returns nothing if `id` has no such formula, if the
  // formula is only made of clamps and straight lines, or if it does not run straight far from 0.
  std::optional<Operator> TableFor(TensorId id);

 private:
  using Formula = std::vector<const Operator*>;

  Formula FormulaOf(TensorId id) const;
  std::optional<TensorId> ArgumentOf(const Formula& formula) const;
  std::vector<double> ValuesAt(const Formula& formula, const std::vector<double>& points) const;
  std::pair<double, double> Tail(const Formula& formula, const std::vector<double>& probed,
                                 size_t end, double error) const;
  std::optional<PiecewiseLinear> Fit(const Formula& formula,
                                     const std::vector<double>& probed) const;

  const Graph& graph_;
  const std::vector<bool>& barred_;
  int knots_;
  std::vector<TensorId> sources_;
  std::vector<const Operator*> writers_;
  std::vector<double> probes_;
  // Most networks use one function many times. It is known by its values at the probes.
  std::map<std::vector<double>, std::optional<PiecewiseLinear>> fitted_;
};

}  // namespace rocket
