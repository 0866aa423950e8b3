// SPDX-License-Identifier: MIT
#include "userspace/passes/patterns.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "userspace/ir/affine.h"

namespace rocket {
namespace {

using One = Unary::Function;
using Two = Binary::Function;

constexpr TensorId kNone = -1;

// Each question about a tensor takes kNone, and answers with it if the tensor is not of that form.
class Matcher {
 public:
  explicit Matcher(Graph& graph)
      : graph_(graph), writers_(graph.tensors.size()), readers_(CountReaders(graph)) {}

  // An operator that ends a pattern takes the place of all of it. The rest is then unused.
  void Run() {
    for (Operator& op : graph_.operators) {
      for (const auto match : {&Matcher::AsGelu, &Matcher::AsNorm, &Matcher::AsScaledNorm,
                               &Matcher::AsSoftmax, &Matcher::AsAttention}) {
        if (std::optional<Operator> fused = (this->*match)(op)) op = std::move(*fused);
      }
      if (graph_.tensors[op.output()].type == DataType::kFloat32) writers_[op.output()] = &op;
    }
  }

 private:
  using Pair = std::pair<TensorId, TensorId>;

  template <typename Kind>
  const Operator* Writer(TensorId id) const {
    return id != kNone && writers_[id] != nullptr && writers_[id]->As<Kind>() ? writers_[id]
                                                                              : nullptr;
  }

  static Pair Operands(const Operator* op, Two function) {
    const Binary* binary = op == nullptr ? nullptr : op->As<Binary>();
    const bool is = binary != nullptr && binary->function == function &&
                    binary->activation == Activation::kNone;
    return is ? Pair{op->inputs[0], op->inputs[1]} : Pair{kNone, kNone};
  }
  Pair Operands(TensorId id, Two function) const { return Operands(Writer<Binary>(id), function); }

  TensorId Argument(TensorId id, One function) const {
    const Operator* op = Writer<Unary>(id);
    return op != nullptr && op->As<Unary>()->function == function ? op->inputs[0] : kNone;
  }

  // Returns the value of a constant of one element, and NaN for any other tensor.
  double Number(TensorId id) const {
    if (id == kNone || !graph_.tensors[id].constant() || graph_.tensors[id].elements() > 1)
      return NAN;
    return RealAt(graph_.tensors[id], graph_.tensors[id].data, 0);
  }

  // If `id` is `function` of a tensor and a number, this returns the two. Else it returns `id` and
  // `neutral`.
  std::pair<TensorId, double> Without(TensorId id, Two function, double neutral) const {
    auto [a, b] = Operands(id, function);
    if (function != Two::kDivide && std::isnan(Number(b))) std::swap(a, b);
    return std::isnan(Number(b)) || !SameShape(a, id) ? std::pair(id, neutral)
                                                      : std::pair(a, Number(b));
  }

  bool SameShape(TensorId a, TensorId b) const {
    return graph_.tensors[a].shape == graph_.tensors[b].shape;
  }
  bool IsReal(TensorId id) const {
    return graph_.tensors[id].type == DataType::kFloat32 || graph_.tensors[id].quantised();
  }

  // Returns x, if `id` reduces x along its last axis and keeps that axis.
  TensorId RowsOf(TensorId id, Reduce::Function function) const {
    const Operator* op = Writer<Reduce>(id);
    if (op == nullptr || op->As<Reduce>()->function != function) return kNone;
    Shape kept = graph_.tensors[op->inputs[0]].shape;
    if (op->As<Reduce>()->axes != std::vector<int>{static_cast<int>(kept.size()) - 1}) return kNone;
    kept.back() = 1;
    return graph_.tensors[id].shape == kept ? op->inputs[0] : kNone;
  }

  // Returns x, if `id` is x less that reduction of its rows.
  TensorId Shifted(TensorId id, Reduce::Function function) const {
    const auto [x, shift] = Operands(id, Two::kSubtract);
    return x == RowsOf(shift, function) ? x : kNone;
  }

  TensorId RootOf(TensorId square) const {
    if (const auto [a, b] = Operands(square, Two::kMultiply); a != kNone) return a == b ? a : kNone;
    const auto [base, exponent] = Operands(square, Two::kPower);
    return Number(exponent) == 2 && SameShape(base, square) ? base : kNone;
  }

  // Returns v, if `id` is 1 over the root of v.
  TensorId UnderInverseRoot(TensorId id) const {
    if (const auto [one, root] = Operands(id, Two::kDivide); Number(one) == 1)
      return Argument(root, One::kSqrt);
    const auto [base, exponent] = Operands(id, Two::kPower);
    return Number(exponent) == -0.5 ? base : Argument(id, One::kRsqrt);
  }

  std::optional<Operator> AsNorm(const Operator& op) {
    const auto [dividend, divisor] = Operands(&op, Two::kDivide);
    const auto [a, b] = Operands(&op, Two::kMultiply);
    for (const auto& [rows, sum] : {Pair{dividend, Argument(divisor, One::kSqrt)},
                                    Pair{a, UnderInverseRoot(b)}, Pair{b, UnderInverseRoot(a)}}) {
      const auto [variance, epsilon] = Without(sum, Two::kAdd, 0);
      const TensorId squared = RootOf(RowsOf(variance, Reduce::Function::kMean));
      if (squared == kNone || !(epsilon >= 0 && epsilon < 1e30)) continue;
      // Some exporters subtract the mean twice.
      const TensorId x = Shifted(rows, Reduce::Function::kMean);
      const bool centred = x != kNone && x == Shifted(squared, Reduce::Function::kMean);
      const TensorId input = centred ? x : rows;
      if ((!centred && squared != rows) || !SameShape(input, op.output()) || !IsReal(input) ||
          !IsReal(op.output()))
        continue;
      const size_t channels = graph_.tensors[input].channels();
      if (!Affords(channels)) break;
      return Operator{Norm{centred, static_cast<float>(epsilon), std::vector<float>(channels, 1),
                           std::vector<float>(channels)},
                      {input},
                      op.outputs};
    }
    return std::nullopt;
  }

  // This keeps a small file from asking for gigabytes of gamma.
  bool Affords(size_t channels) { return (channels_ += channels) < size_t{1} << 24; }

  std::optional<Operator> AsScaledNorm(const Operator& op) {
    const auto* binary = op.As<Binary>();
    if (binary == nullptr || binary->activation != Activation::kNone || !IsReal(op.output()))
      return std::nullopt;
    const TensorId rows = op.inputs[graph_.tensors[op.inputs[0]].constant()];
    const Operator* writer = Writer<Norm>(rows);
    if (writer == nullptr || readers_[rows] > 1 || !Affords(graph_.tensors[rows].channels()))
      return std::nullopt;
    const std::optional<Affine> affine = AffineOf(graph_.tensors, op);
    if (!affine) return std::nullopt;
    Norm norm = writer->kind.Get<Norm>();
    for (size_t c = 0; c < norm.gamma.size(); ++c) {
      norm.gamma[c] *= affine->scales[c];
      norm.beta[c] = norm.beta[c] * affine->scales[c] + affine->offsets[c];
    }
    return Operator{std::move(norm), writer->inputs, op.outputs};
  }

  std::optional<Operator> AsSoftmax(const Operator& op) {
    const auto [powers, total] = Operands(&op, Two::kDivide);
    const TensorId x = Shifted(Argument(powers, One::kExp), Reduce::Function::kMaximum);
    if (x == kNone || RowsOf(total, Reduce::Function::kSum) != powers || !IsReal(x) ||
        !IsReal(op.output()))
      return std::nullopt;
    return Operator{Softmax{}, {x}, op.outputs};
  }

  // Returns the product that `scores` is a multiple of, and the factor.
  std::pair<const Operator*, double> Unscaled(TensorId scores) const {
    const auto [dividend, divisor] = Without(scores, Two::kDivide, 1);
    const auto [product, factor] = Without(dividend, Two::kMultiply, 1);
    const Operator* writer = Writer<MatMul>(product);
    return {writer != nullptr && readers_[scores] == 1 && readers_[product] == 1 ? writer : nullptr,
            factor / divisor};
  }

  std::optional<Operator> AsAttention(const Operator& op) {
    const auto* second = op.As<MatMul>();
    const Operator* softmax =
        second == nullptr || second->transposed ? nullptr : Writer<Softmax>(op.inputs[0]);
    if (softmax == nullptr || softmax->As<Softmax>()->axis != -1 || readers_[softmax->output()] > 1)
      return std::nullopt;
    const TensorId masked = softmax->inputs[0];
    const auto [a, b] = Operands(masked, Two::kAdd);
    for (const auto& [scores, mask] : {Pair{masked, kNone}, Pair{a, b}, Pair{b, a}}) {
      const auto [first, scale] = Unscaled(scores);
      if (first == nullptr || readers_[masked] > 1 || softmax->As<Softmax>()->beta != 1 ||
          !(std::abs(scale) < 1e30))
        continue;
      // The steps must be the very ones that the fused operator stands for.
      Shape shape = graph_.tensors[first->inputs[0]].shape;
      shape.back() = MatrixRows(graph_.tensors[op.inputs[1]]);
      if (shape.size() < 2 || shape != graph_.tensors[scores].shape || !SameShape(scores, masked))
        continue;
      Operator fused{Attention{static_cast<float>(scale), first->As<MatMul>()->transposed},
                     {first->inputs[0], first->inputs[1], op.inputs[1]},
                     op.outputs};
      if (mask != kNone) fused.inputs.push_back(mask);
      return fused;
    }
    return std::nullopt;
  }

  // GELU is spelt in many orders. So each smooth formula of one tensor is known by its values.
  static constexpr int kPoints = 81;
  struct Formula {
    TensorId source;
    std::array<double, kPoints> values;
  };

  static double Point(int i) {
    constexpr int kMiddle = kPoints / 2;
    return std::sinh((i - kMiddle) / 6.0);
  }

  std::optional<Formula> FormulaOf(const Operator& op) const {
    const auto* unary = op.As<Unary>();
    const auto* binary = op.As<Binary>();
    const auto is_any = [](auto function, std::initializer_list<decltype(function)> smooth) {
      return std::ranges::count(smooth, function) > 0;
    };
    if (unary != nullptr ? !is_any(unary->function, {One::kErf, One::kTanh})
                         : binary == nullptr || binary->activation != Activation::kNone ||
                               !is_any(binary->function,
                                       {Two::kAdd, Two::kMultiply, Two::kDivide, Two::kPower})) {
      return std::nullopt;
    }
    Formula result{kNone};
    std::array<double, kPoints> operands[2];
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
      const TensorId id = op.inputs[slot];
      operands[slot].fill(Number(id));
      if (!std::isnan(Number(id))) continue;
      const auto known = formulas_.find(id);
      const TensorId source = known == formulas_.end() ? id : known->second.source;
      if ((result.source != kNone && source != result.source) || !SameShape(id, op.output()))
        return std::nullopt;
      result.source = source;
      for (int i = 0; i < kPoints; ++i)
        operands[slot][i] = source == id ? Point(i) : known->second.values[i];
    }
    for (int i = 0; i < kPoints; ++i) {
      result.values[i] =
          unary != nullptr ? (*unary)(operands[0][i]) : (*binary)(operands[0][i], operands[1][i]);
    }
    return result.source == kNone ? std::nullopt : std::optional(result);
  }

  std::optional<Operator> AsGelu(const Operator& op) {
    const std::optional<Formula> formula = FormulaOf(op);
    if (!formula || !IsReal(op.output()) || !IsReal(formula->source)) return std::nullopt;
    for (const Unary gelu : {Unary{One::kGelu}, Unary{One::kGeluTanh}}) {
      bool same = true;
      for (int i = 0; i < kPoints && same; ++i) {
        same = std::abs(formula->values[i] - gelu(Point(i))) <= 1e-6 * std::abs(Point(i));
      }
      if (same) return Operator{gelu, {formula->source}, op.outputs};
    }
    if (graph_.tensors[op.output()].type == DataType::kFloat32)
      formulas_.emplace(op.output(), *formula);
    return std::nullopt;
  }

  Graph& graph_;
  std::vector<const Operator*> writers_;  // These write the float tensors that have been passed.
  std::vector<int> readers_;
  std::map<TensorId, Formula> formulas_;
  size_t channels_ = 0;
};

}  // namespace

void FusePatterns(Graph& graph) {
  Matcher(graph).Run();
  Prune(graph);
}

}  // namespace rocket
