// SPDX-License-Identifier: MIT
// ONNX's Einsum, as transposes, sums and matrix products.
#include <algorithm>
#include <map>
#include <string>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"

namespace rocket::onnx {
namespace {

// A value with a label for each axis. The axes under "..." get digits, counted from the last.
struct Labelled {
  Value value;
  std::string labels;
};

// Returns those of `labels` that are among `others`, or else those that are not.
std::string Filtered(std::string labels, std::string_view others, bool among) {
  std::erase_if(labels, [&](char label) { return (others.find(label) != others.npos) != among; });
  return labels;
}

// Replaces any "..." by the labels of `count` axes.
std::string SpeltOut(std::string labels, int count) {
  const size_t at = labels.find("...");
  if (at != labels.npos) labels.erase(at, 3);
  const auto letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  Require(std::ranges::all_of(labels, letter), "its equation is malformed");
  for (int i = 0; at != labels.npos && i < count; ++i) labels.insert(at, 1, '0' + i);
  return labels;
}

class Contraction {
 public:
  explicit Contraction(Call& call) : call_(call) {}

  Value Run() {
    ReadEquation();
    Labelled result = terms_[0];
    for (size_t next = 1; next < terms_.size(); ++next) {
      std::string needed = output_;
      for (const Labelled& later : std::span(terms_).subspan(next + 1)) needed += later.labels;
      result = Product(result, terms_[next], needed);
    }
    return Grouped(SummedTo(result, output_), output_, SizesOf(output_));
  }

 private:
  void ReadEquation() {
    constexpr size_t kMaxTerms = 64;
    Require(call_.inputs() > 0 && call_.inputs() <= kMaxTerms, "it must have 1 to {} inputs",
            kMaxTerms);
    std::string text(call_.Text("equation", ""));
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    const std::string left = text.substr(0, arrow) + ',';
    Require(std::ranges::count(left, ',') == static_cast<int>(call_.inputs()),
            "its equation does not have a term for each of {} inputs", call_.inputs());
    int unnamed = 0;
    for (size_t i = 0, start = 0; i < call_.inputs(); ++i, start = left.find(',', start) + 1) {
      const std::string term = left.substr(start, left.find(',', start) - start);
      const int count = call_.In(i).rank() - std::ssize(SpeltOut(term, 0));
      unnamed = std::max(unnamed, count);
      AddTerm({call_.In(i), SpeltOut(term, count)});
    }
    // Without an arrow, the output has the labels that occur once, in the order of the alphabet.
    std::string written = arrow == text.npos ? "..." : text.substr(arrow + 2);
    for (const auto& [label, size] : sizes_) {
      if (arrow == text.npos && std::ranges::count(left, label) == 1) written += label;
    }
    output_ = SpeltOut(written, unnamed);
    for (const char label : output_) {
      Require(sizes_.contains(label) && std::ranges::count(output_, label) == 1,
              "its output's label '{}' is unknown or repeated", label);
    }
    // An axis of size 1 may be broadcast, so it counts as missing.
    for (Labelled& term : terms_) {
      const Shape shape = call_.ShapeOf(term.value);
      for (int axis = std::ssize(shape) - 1; axis >= 0; --axis) {
        if (shape[axis] != sizes_[term.labels[axis]]) term.labels.erase(axis, 1);
      }
      term.value = call_.Reshaped(term.value, SizesOf(term.labels));
    }
  }

  void AddTerm(Labelled term) {
    Require(std::ssize(term.labels) == term.value.rank(),
            "its equation does not name the {} axes of '{}'", term.value.rank(),
            call_.Held(term.value).name);
    for (size_t axis = term.labels.size(); axis-- > 0;) {
      const size_t first = term.labels.find(term.labels[axis]);
      if (first != axis) term = Diagonal(term, first, axis);
    }
    const Shape shape = call_.ShapeOf(term.value);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      int& size = sizes_.try_emplace(term.labels[axis], 1).first->second;
      size = BroadcastShape({size}, {shape[axis]})[0];
    }
    terms_.push_back(std::move(term));
  }

  // Keeps the elements that have the same index along two axes, of which only the first remains.
  Labelled Diagonal(Labelled term, int first, int second) {
    std::vector<int> axes = PlainOrder(term.value.rank());
    std::rotate(axes.begin() + first + 1, axes.begin() + second, axes.begin() + second + 1);
    Shape shape = call_.ShapeOf(term.value);
    const int size = shape[first];
    Require(size == shape[second], "it takes the diagonal of {}x{}", size, shape[second]);
    shape.erase(shape.begin() + second);
    Slice diagonal = WholeOf(shape);
    diagonal.step[first] = size + 1;
    shape[first] = size * size;
    const Value flat = call_.Reshaped(Permuted(call_, term.value, axes), shape);
    return {Sliced(call_, flat, diagonal), term.labels.erase(second, 1)};
  }

  Shape SizesOf(const std::string& labels) const {
    return Transformed(labels, [&](char label) { return sizes_.at(label); });
  }

  int CountOf(const std::string& labels) const { return ElementCount(SizesOf(labels)); }

  // Puts the axes in the order of `labels`, and then reshapes.
  Value Grouped(const Labelled& term, const std::string& labels, const Shape& shape) {
    const std::vector<int> axes =
        Transformed(Filtered(labels, term.labels, true),
                    [&](char label) -> int { return term.labels.find(label); });
    const bool moves = !std::ranges::is_sorted(axes);
    return call_.Reshaped(moves ? Permuted(call_, term.value, axes) : term.value, shape);
  }

  // Sums along every axis whose label is not among `kept`.
  Labelled SummedTo(const Labelled& term, const std::string& kept) {
    const std::vector<int64_t> axes =
        Transformed(Filtered(term.labels, kept, false),
                    [&](char label) -> int64_t { return term.labels.find(label); });
    if (axes.empty()) return term;
    return {Reduced(call_, Reduce::Function::kSum, term.value, axes, false),
            Filtered(term.labels, kept, true)};
  }

  // Multiplies two terms, and sums along every axis whose label is not `needed` later.
  Labelled Product(Labelled left, Labelled right, const std::string& needed) {
    if (left.value.constant) std::swap(left, right);
    left = SummedTo(left, needed + right.labels);
    right = SummedTo(right, needed + left.labels);
    const std::string shared = Filtered(left.labels, right.labels, true);
    const std::string batch = Filtered(shared, needed, true),
                      inner = Filtered(shared, needed, false);
    const std::string rows = Filtered(left.labels, shared, false);
    const std::string columns = Filtered(right.labels, shared, false);
    const int b = CountOf(batch), m = CountOf(rows), k = CountOf(inner), n = CountOf(columns);
    const Value first = Grouped(left, batch + rows + inner, {b, m, k});
    const Value second = Grouped(right, batch + inner + columns, {b, k, n});
    const std::string labels = batch + rows + columns;
    return {call_.Reshaped(Multiplied(first, second), SizesOf(labels)), labels};
  }

  // Multiplies two stacks of matrices.
  Value Multiplied(const Value& left, const Value& right) {
    const Shape a = call_.ShapeOf(left), b = call_.ShapeOf(right);
    if (a[2] == 1) return Combine(call_, Binary::Function::kMultiply, left, right);
    if (!left.real) {
      const Value column = call_.Reshaped(left, {a[0], a[1], a[2], 1});
      const Value products = Combine(call_, Binary::Function::kMultiply, column,
                                     call_.Reshaped(right, {b[0], 1, b[1], b[2]}));
      return Reduced(call_, Reduce::Function::kSum, products, {2}, false);
    }
    // MatMul's own importer makes a fully connected layer of a constant matrix.
    const Node node{.type = "MatMul", .outputs = call_.node().outputs};
    Call product(call_.context(), node,
                 {left, b[0] == 1 ? call_.Reshaped(right, {b[1], b[2]}) : right});
    AllHandlers().at(node.type).run(product);
    return product.results()[0];
  }

  Call& call_;
  std::vector<Labelled> terms_;
  std::string output_;
  std::map<char, int> sizes_;
};

}  // namespace

void AddEinsum(Handlers& handlers) {
  handlers["Einsum"] = {[](Call& call) { call.Return(Contraction(call).Run()); }, Handler::kAny,
                        "equation"};
}

}  // namespace rocket::onnx
