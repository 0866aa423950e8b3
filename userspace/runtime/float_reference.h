// SPDX-License-Identifier: MIT
// Compares one run of a Program that works in fp16 with the same run in float32, on the CPU.
#pragma once

#include <cmath>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "userspace/npu/options.h"
#include "userspace/program/program.h"

namespace rocket {

// The most that a result's RMS error may be, as a share of its RMS value. The cosine is then
// 0.99995, which leaves other inputs as much again before it falls to 0.9999.
inline constexpr double kMaxFloatError = 0.01;
// A tensor in fp16 must leave room for values so many times larger.
inline constexpr float kHalfHeadroom = 16;

// Returns the graph that a Program with fp16 work was compiled from.
Graph SourceGraph(const Program& program);

// Ranking, comparing or rounding can turn the least error into a large one, and random values
// differ anyway. So the reference takes the results of such operators from the real run, and their
// inputs are compared instead.
class FloatReference {
 public:
  using Values = std::map<TensorId, Bytes>;

  // A result's error counts as a share of its RMS value, held between these two.
  struct Scale {
    double least = 0;
    double most = HUGE_VAL;
  };

  explicit FloatReference(const Program& program);

  // Returns an empty entry for each tensor whose value in the real run it needs.
  Values Wanted() const;

  // Runs in float32, and returns the error of the worst result in `actual`.
  double Compare(std::span<const ByteView> inputs, Values actual);

  // These two follow Compare(), and give names for CompileOptions::wide. The first names the
  // operators whose values come too close to the end of fp16's range.
  std::set<std::string> WithoutHeadroom() const;
  // This imitates fp16 in a few operators at a time, and names those that do the most harm, until
  // the others would bring `error` down to `target`.
  std::set<std::string> MostHarmful(const CompileOptions& options, double error,
                                    double target) const;

 private:
  Values Run(const Graph& graph, const std::function<void(TensorId, ByteView)>& visit = {}) const;
  double WorstError(const Values& values) const;
  double ErrorInHalves(std::span<const Operator> chosen) const;

  const Program& program_;
  Graph graph_;                       // Its further inputs are the results that it takes over.
  std::vector<ByteView> inputs_;      // Some are views of `actual_`.
  std::map<TensorId, Scale> scales_;  // These are the results that it compares.
  Values actual_;
  Values expected_;
  std::vector<float> peaks_;
};

}  // namespace rocket
