// SPDX-License-Identifier: MIT
#include "userspace/frontends/model.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/frontends/image_bytes.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/frontends/onnx/onnx.h"
#include "userspace/frontends/tflite/call.h"
#include "userspace/frontends/tflite/tflite.h"
#include "userspace/npu/compile.h"

namespace rocket {
namespace {

// Files that often stand where a model is expected.
struct Lookalike {
  std::string_view start;
  const char* what;
};

constexpr Lookalike kLookalikes[] = {
    {"RKNN", "an RKNN model"},
    {"GGUF", "a GGUF file, which llama.cpp runs: rocket exec -- llama-cli -m FILE"},
    {"version https://git-lfs", "a Git LFS pointer to a file that was never downloaded"},
    {"<!DOCTYPE", "a web page"},
    {"PK\x03\x04", "a zip archive"},
    {"\x1f\x8b\x08", "a gzip archive"}};

}  // namespace

bool LooksLikeTflite(ByteView file) {
  return file.size() >= 8 && AsText(file).substr(4, 4) == "TFL3";
}

bool LooksLikeModel(ByteView file) {
  const auto starts = [&](const Lookalike& one) { return AsText(file).starts_with(one.start); };
  return LooksLikeTflite(file) || LooksLikeOnnx(file) || std::ranges::any_of(kLookalikes, starts);
}

Graph ImportModel(SourceFile& source, const ImportOptions& options) {
  const SharedBytes& file = source.contents();
  Require(!file.empty(), "not a TFLite model or an ONNX one: the file is empty");
  for (const Lookalike& lookalike : kLookalikes) {
    Require(!AsText(file).starts_with(lookalike.start),
            "not a TFLite model or an ONNX one: it is {}", lookalike.what);
  }
  Require(LooksLikeTflite(file) || LooksLikeOnnx(file),
          "not a TFLite model or an ONNX one: it lacks the TFL3 mark and an IR version");
  Require(LooksLikeTflite(file) || options.signature.empty(), "only a TFLite model has signatures");
  Graph graph = LooksLikeTflite(file) ? ImportTflite(file, options) : ImportOnnx(source, options);
  source.ReleasePages(file.size());
  if (options.pixels) TakeImageBytes(graph, *options.pixels);
  return Simplify(std::move(graph));
}

Ports ReadPorts(SourceFile& file, const ImportOptions& options) {
  return LooksLikeTflite(file.contents()) ? TflitePorts(file.contents(), options)
                                          : OnnxPorts(file, options);
}

Graph LoadModel(const std::string& path, const ImportOptions& options) {
  SourceFile file(path);
  return WithContext(path, [&] { return ImportModel(file, options); });
}

std::vector<std::string> TfliteOperators() {
  std::vector<std::string> names;
  for (const auto& [code, handler] : tflite::AllHandlers().builtin) names.push_back(NameOf({code}));
  for (const auto& [name, handler] : tflite::AllHandlers().custom) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> OnnxOperators() {
  return Transformed(onnx::AllHandlers(), [](const auto& entry) { return entry.first; });
}

}  // namespace rocket
