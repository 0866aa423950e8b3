// SPDX-License-Identifier: MIT
// The contents of a .rknn file, with every index checked. It points into the file's bytes.
#pragma once

#include <map>
#include <set>

#include "userspace/hw/chip.h"
#include "userspace/ir/tensor.h"

namespace rocket::rknn {

// The codes are ONNX's.
enum class Type {
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10
};
enum class Layout { kUnstated = 0, kPlain = 2, kCube = 64 };

struct Entry {
  std::string name;
  Type type;
  Layout layout;
  Shape shape;  // The shape in the source model, which for a feature map is NCHW.
  Shape stored_shape;
  Quantization quantization;
  bool variable;
  int64_t offset;  // Where a variable lies in the activations' memory.
  int64_t size;
  ByteView data;  // The bytes of a constant.
  // An operator lists it among its inputs, though nothing gives it a value. It is for its passes.
  bool scratch = false;
};

struct Node {
  std::string type;
  std::string name;
  bool on_npu;
  std::vector<int> inputs;  // An input that is left out is 0.
  std::vector<int> outputs;
  ByteView attributes;        // They are stored as BSON.
  bool has_older_attributes;  // An older compiler has stored some in a form that is not known.
};

// Each channel's real value is (given - mean) / deviation. The lists are empty if that changes
// nothing.
struct Normalisation {
  std::vector<float> means;
  std::vector<float> deviations;
};

struct Address {
  int tensor;
  uint32_t offset;
};

struct TaskRecord {
  size_t node;
  uint32_t blocks;
  size_t first_word;
  size_t words;  // The count leaves out the trailer.
};

struct File {
  // A file that takes several sets of input shapes has a graph for each.
  explicit File(ByteView bytes, size_t graph = 0);

  const hw::Chip* chip = nullptr;
  size_t graph_count = 0;
  std::vector<Entry> tensors;
  std::vector<Node> nodes;
  std::set<int> read_by_npu;  // The tensors that are inputs of an operator on the NPU.
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Normalisation> normalisations;  // There is one for each input.
  ByteView commands;
  std::map<size_t, Address> relocations;  // The key is a word's index in `commands`.
  // It has every plan that the chip names, though some may be empty.
  std::map<std::string, std::vector<TaskRecord>> plans;
  // The records end with a plan for all the cores. This is how many tasks each core has in it.
  std::vector<size_t> share_sizes;
};

}  // namespace rocket::rknn
