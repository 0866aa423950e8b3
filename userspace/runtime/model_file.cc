// SPDX-License-Identifier: MIT
#include "userspace/runtime/model_file.h"

#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/frontends/model.h"
#include "userspace/frontends/rknn/rknn.h"
#include "userspace/npu/chips.h"
#include "userspace/program/saved.h"

namespace rocket {

std::variant<Graph, Program> ReadModelFile(const std::string& path, const ImportOptions& options) {
  const Bytes file = ReadFile(path);
  return WithContext(path, [&]() -> std::variant<Graph, Program> {
    const bool vendors = LooksLikeRknn(file);
    if (!vendors && !IsSavedProgram(file)) return ImportModel(file, FolderOf(path), options);
    Program program = vendors ? LoadRknn(file, options.core) : DecodeProgram(file, DecoderFor);
    options.RequireSame(Select(program.tensors, program.inputs));
    return program;
  });
}

}  // namespace rocket
