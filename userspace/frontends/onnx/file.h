// SPDX-License-Identifier: MIT
// The protobuf messages of an ONNX file, as views into it.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "userspace/base/source_file.h"
#include "userspace/frontends/builder.h"

namespace rocket::onnx {

struct Body;

// A single number is a list of one.
struct Attribute {
  std::vector<int64_t> integers;
  std::vector<float> floats;
  std::string_view text;
  ByteView tensor;
  std::shared_ptr<const Body> graph;
  // Within a function, it may stand for the caller's attribute of this name.
  std::string_view reference;
  std::vector<std::string_view> texts;
};

struct Node {
  std::string type;  // Its domain comes first, unless that is ONNX's own.
  std::string_view name;
  // The values that its graphs read from outside come after its own inputs.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::map<std::string_view, Attribute> attributes;
};

struct Port {
  std::string_view name;
  int64_t type = 0;
  std::optional<std::vector<Dimension>> shape;
};

// The model's own graph, or one that is an attribute.
struct Body {
  std::vector<Node> nodes;
  std::map<std::string_view, ByteView> initialisers;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::set<std::string_view> captures;  // The values that it reads and does not define.
};

// Returns the values that the node's graphs read from outside.
std::set<std::string_view> CapturesOf(const Node& node);

struct Model {
  int64_t opset = 0;
  int64_t microsoft_opset = 1;
  Body graph;
  std::deque<std::string> names;  // The names that the graph has and the file does not.
};

// The graph comes with the nodes of the model's own functions in place of each call.
Model Parse(ByteView file, Builder& builder);

// Returns the type that a variable of one of ONNX's types is held in. Floats of 16 bits become
// float32, and integers of 2 or 4 bits get 8.
DataType ImportType(int64_t type);
// Returns how many bits ONNX itself gives an element.
int BitsOf(int64_t type);
// Returns ONNX's number for the type of a stored tensor.
int64_t DeclaredType(ByteView tensor);

class TensorReader {
 public:
  TensorReader(Builder& builder, SourceFile& file) : builder_(builder), file_(file) {}

  Tensor Read(ByteView message);
  // Opens the file that holds the tensor's data, if that is another.
  void OpenExternalData(ByteView message);

 private:
  SharedBytes External(const std::map<std::string_view, std::string_view>& entries);

  Builder& builder_;
  SourceFile& file_;
  std::set<const SourceFile*> data_files_;
};

}  // namespace rocket::onnx
