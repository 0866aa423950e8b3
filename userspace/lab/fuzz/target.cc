// SPDX-License-Identifier: MIT
// This libFuzzer target tries any bytes as a model or a saved Program. A small one is also compiled
// and run.
#include <cstdio>
#include <cstdlib>

#include "userspace/base/digest.h"
#include "userspace/base/error.h"
#include "userspace/base/random.h"
#include "userspace/device/open.h"
#include "userspace/frontends/gguf/gguf.h"
#include "userspace/frontends/model.h"
#include "userspace/frontends/rknn/rknn.h"
#include "userspace/ir/ops/all.h"
#include "userspace/npu/chips.h"
#include "userspace/npu/compile.h"
#include "userspace/program/saved.h"
#include "userspace/runtime/accuracy.h"

namespace rocket {
namespace {

constexpr size_t kTextSizeAt = 16, kDataSizeAt = 24, kHeaderBytes = 32;
constexpr size_t kMostBytes = 1 << 17;
constexpr double kMostWork = 1 << 22;

// Estimates an operator's work from its elements, the size of any window, and its products.
double Work(std::span<const Tensor> tensors, const Operator& op) {
  double taps = 1;
  Visit(
      [&](const auto& kind) {
        if constexpr (requires { kind.window; })
          taps = 1.0 * kind.window.y.span() * kind.window.x.span();
      },
      op.kind);
  return taps * tensors[op.output()].elements() + MultiplyAccumulates(tensors, op);
}

bool AreSmall(std::span<const Tensor> tensors) {
  size_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.bytes();
  return bytes <= kMostBytes;
}

void Run(Program program) {
  double work = 0;
  for (const BufferPlan& buffer : program.buffers) work += buffer.size;
  for (const Step& step : program.steps) {
    if (const auto* cpu = std::get_if<CpuStep>(&step)) work += Work(program.tensors, cpu->op);
  }
  if (work > kMostWork || !AreSmall(program.tensors)) return;
  const auto device = OpenDevice(fmt::format("sim:{}", program.chip->name));
  const std::vector<Bytes> inputs = NoiseInputs(Select(program.tensors, program.inputs), 1);
  Session(*device, std::move(program)).Run(inputs);
}

void TryProgram(ByteView given) {
  // The header is made to fit, so that a description can change its length.
  Bytes file(given.begin(), given.end());
  if (file.size() >= kHeaderBytes)
    Store<uint64_t>(file, kTextSizeAt,
                    file.size() - kHeaderBytes - Load<uint64_t>(file, kDataSizeAt));
  SealProgram(file);
  Run(DecodeProgram(std::move(file), DecoderFor));
}

void TryVendors(ByteView file) {
  DescribeRknn(file);
  const uint8_t choice = Digest().Add(file).Text()[0];
  Run(LoadRknn(file, {.normalised_inputs = choice % 4 == 1},
               choice % 2 == 0 ? Cores::kLayers : Cores::kOne));
}

void TryModel(ByteView file) {
  SourceFile source(SharedBytes(nullptr, file));
  Graph graph = ImportModel(source);
  double work = 0;
  for (const Operator& op : graph.operators) work += Work(graph.tensors, op);
  if (work > kMostWork || !AreSmall(graph.tensors)) return;
  const std::vector<Tensor> inputs = Select(graph.tensors, graph.inputs);
  if (file.size() % 2 == 0)
    graph = Calibrate(graph, {1, [&](size_t) { return NoiseInputs(inputs, 2); }}).graph;
  Run(Compile(graph, {.reuse_memory = true, .least_float_work = 1}));
}

// Most changes to JSON's bytes only break its syntax, so this changes one of its numbers.
std::string ChangeNumber(std::string file, Random& random) {
  const size_t text_end = std::clamp(file.find('\0', kHeaderBytes), kHeaderBytes, file.size());
  const size_t first = file.find_first_of("0123456789", random.Between(kHeaderBytes, text_end));
  if (first >= text_end) return file;
  const size_t length = std::min(file.find_first_not_of("0123456789", first), file.size()) - first;
  const int64_t old = std::stoll(file.substr(first, std::min<size_t>(length, 15)));
  const int64_t small = random.Between(0, 40), huge = int64_t{1} << random.Between(4, 44);
  const int64_t choices[] = {0,       1,     -1,   old + 1,   old - 1,  old + 16,
                             old * 2, small, huge, INT32_MAX, INT32_MIN};
  const int64_t chosen = choices[random.Between(0, std::size(choices) - 1)];
  return file.replace(first, length, std::to_string(chosen));
}

}  // namespace
}  // namespace rocket

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  rocket::Random random(seed);
  // A whole .rknn network is mostly weights, and its tables come first. It keeps its length, since
  // any other would only make it truncated.
  if (constexpr size_t kWindow = 64;
      size > rocket::kMostBytes && rocket::LooksLikeRknn({data, size})) {
    const size_t end = random.Between(0, 1) == 0 ? size / 16 : size;
    LLVMFuzzerMutate(data + random.Between(0, end - kWindow), kWindow, kWindow);
    return size;
  }
  if (size < rocket::kHeaderBytes || !rocket::IsSavedProgram({data, size}) ||
      random.Between(0, 3) == 0) {
    return LLVMFuzzerMutate(data, size, room);
  }
  const std::string changed = rocket::ChangeNumber({data, data + size}, random);
  return changed.copy(reinterpret_cast<char*>(data), room);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using rocket::ErrorKind;
  const rocket::ByteView file(data, size);
  const bool vendors = rocket::LooksLikeRknn(file), saved = vendors || rocket::IsSavedProgram(file);
  try {
    if (rocket::LooksLikeGguf(file)) return rocket::ReadGguf(file), 0;
    vendors ? rocket::TryVendors(file) : saved ? rocket::TryProgram(file) : rocket::TryModel(file);
  } catch (const rocket::Error& error) {
    // A job may fail only if its words were changed.
    if (error.kind() == ErrorKind::kInternal || (error.kind() == ErrorKind::kDevice && !saved)) {
      std::fprintf(stderr, "%s\n", error.what());
      std::abort();
    }
  }
  return 0;
}
