// SPDX-License-Identifier: MIT
#pragma once

#include <list>
#include <optional>
#include <span>
#include <vector>

#include "userspace/runtime/session.h"

namespace rocket {

// Runs a Model on inputs of any size that it allows, with a Session for each Program that it has
// met lately. Every front door runs a Model through this type. One thread at a time may use it, and
// the Model must outlive it.
class ModelSession {
 public:
  // It keeps the Sessions of its latest two runs, and as many others as fit in this much memory.
  static constexpr size_t kSpareBytes = size_t{16} << 20;

  // The jobs run on any core unless `core` is given.
  explicit ModelSession(const Model& model, std::optional<int> core = std::nullopt);

  // The outputs last until the next run. Without `shapes`, the inputs have the sizes that the Model
  // was opened with.
  const std::vector<ByteView>& Run(std::span<const ByteView> inputs,
                                   std::span<const Shape> shapes = {});

  // Returns the Session for the sizes that the Model was opened with. Unless the Program has layers
  // in fp16, it lasts as long as this object.
  const Session& first() const { return first_.value(); }

  // These describe the latest run, which must have succeeded.
  const std::vector<Session*>& stages() const { return stages_; }
  std::vector<Tensor> outputs() const;

  // Adds up the memory of the Sessions that it keeps for other sizes.
  size_t kept_bytes() const;

 private:
  struct Kept {
    Kept(std::shared_ptr<const LoadedProgram> loaded, std::optional<int> core);

    Session session;
    size_t bytes;
    size_t run = 0;  // The latest run that used it.
  };

  void RequireInputs(std::span<const ByteView> inputs, std::span<const Shape> shapes) const;
  const std::vector<ByteView>& RunStage(const std::shared_ptr<const LoadedProgram>& loaded,
                                        std::span<const ByteView> inputs);
  Session& SessionFor(const std::shared_ptr<const LoadedProgram>& loaded);
  void DropSpares();

  const Model& model_;
  std::optional<int> core_;
  std::optional<Session> first_;  // It runs the Program that the Model was opened with, if any.
  std::list<Kept> kept_;          // The latest comes first.
  size_t runs_ = 0;
  std::vector<Session*> stages_;
  // This holds the outputs of each of the latest run's stages that the CPU has had to answer.
  std::list<std::pair<std::vector<Bytes>, std::vector<ByteView>>> from_cpu_;
};

}  // namespace rocket
