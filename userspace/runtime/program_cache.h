// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/npu/form.h"
#include "userspace/program/program.h"
#include "userspace/runtime/cache.h"

namespace rocket {

// The Programs that have passed their check on one board.
class ProgramCache {
 public:
  ProgramCache(const Cache& cache, std::string board) : cache_(cache), board_(std::move(board)) {}

  // A pass belongs to a Program's jobs and weights, whichever file or API they came from. It may
  // hold only `without` some Forms, which then need their stand-ins.
  void NotePass(const Program& program, FormSet without) const;
  std::optional<FormSet> PassOf(const Program& program) const;

  // These keep the Program itself, which was compiled from `source` without the Forms `dropped`.
  // They do nothing if `source` is empty.
  void Keep(const std::string& source, FormSet dropped, const Program& program) const;
  std::optional<Program> Find(const std::string& source, FormSet dropped) const;

 private:
  std::string PassKey(const Program& program) const;
  std::string ProgramKey(const std::string& source, FormSet dropped) const;

  const Cache& cache_;
  std::string board_;
};

}  // namespace rocket
