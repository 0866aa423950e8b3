// SPDX-License-Identifier: MIT
#include "userspace/runtime/program_cache.h"

#include <link.h>

#include <iterator>
#include <sstream>

#include "userspace/base/digest.h"
#include "userspace/base/text.h"
#include "userspace/npu/chips.h"
#include "userspace/program/saved.h"

namespace rocket {
namespace {

// Compiling a larger model is mostly copying its weights, which the cache would not save.
constexpr size_t kMaxKeptBytes = size_t{128} << 20;

// Two builds of one version may compile differently. This adds the notes of the ELF file that holds
// this code, among which is its build ID, to the Digest at `digest`.
int AddBuildNotes(dl_phdr_info* file, size_t /*size*/, void* digest) {
  const std::span headers(file->dlpi_phdr, file->dlpi_phnum);
  const auto here = reinterpret_cast<uintptr_t>(&AddBuildNotes) - file->dlpi_addr;
  const bool ours = std::ranges::any_of(headers, [&](const ElfW(Phdr) & header) {
    return header.p_type == PT_LOAD && here - header.p_vaddr < header.p_memsz;
  });
  for (const ElfW(Phdr) & header : headers) {
    if (!ours || header.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    const auto* notes = reinterpret_cast<const uint8_t*>(file->dlpi_addr + header.p_vaddr);
    static_cast<Digest*>(digest)->Add({notes, header.p_memsz});
  }
  return ours;
}

}  // namespace

std::string ProgramCache::PassKey(const Program& program) const {
  Digest digest;
  digest.Add(board_).Add(std::to_string(static_cast<int>(program.cores)));
  for (const BufferPlan& buffer : program.buffers) digest.Add(ByteView(buffer.constants));
  for (const Step& step : program.steps) {
    const auto* job = std::get_if<NpuStep>(&step);
    if (job == nullptr) continue;
    std::vector<uint64_t> numbers{job->chained, job->emulated};
    for (const Task& task : job->tasks) {
      numbers.insert(numbers.end(), task.words.begin(), task.words.end());
      for (const auto& [word, target] : task.relocations)
        numbers.push_back(uint64_t{1} * target.buffer << 32 | target.offset);
    }
    digest.Add(ByteView(ToBytes(numbers)));
  }
  return digest.Text();
}

void ProgramCache::NotePass(const Program& program, FormSet without) const {
  cache_.Put(Cache::kPasses, PassKey(program), ToBytes(Join(without.Names(), " ")));
}

std::optional<FormSet> ProgramCache::PassOf(const Program& program) const {
  const std::optional<SharedBytes> text = cache_.Get(Cache::kPasses, PassKey(program));
  if (!text) return std::nullopt;
  std::istringstream names{std::string(AsText(*text))};
  return FormSet::Named({std::istream_iterator<std::string>(names), {}});
}

std::string ProgramCache::ProgramKey(const std::string& source, FormSet dropped) const {
  Digest digest;
  dl_iterate_phdr(AddBuildNotes, &digest);
  return digest.Add(board_).Add(source).Add(Join(dropped.Names(), " ")).Text();
}

void ProgramCache::Keep(const std::string& source, FormSet dropped, const Program& program) const {
  size_t bytes = 0;
  for (const BufferPlan& buffer : program.buffers) bytes += buffer.constants.size();
  for (const Tensor& tensor : program.tensors) {
    bytes += tensor.data.size();
    // Saving would change this name, by which a caller may ask for the tensor.
    if (Printable(tensor.name) != tensor.name) return;
  }
  if (source.empty() || bytes > kMaxKeptBytes) return;
  try {
    cache_.Put(Cache::kPrograms, ProgramKey(source, dropped), EncodeProgram(program));
  } catch (const Error&) {
    // It is past a limit of the file format, so each start compiles it.
  }
}

std::optional<Program> ProgramCache::Find(const std::string& source, FormSet dropped) const {
  if (source.empty()) return std::nullopt;
  const std::optional<SharedBytes> file = cache_.Get(Cache::kPrograms, ProgramKey(source, dropped));
  if (!file) return std::nullopt;
  try {
    // The cache has checked its own digest of the entry.
    return DecodeProgram(*file, DecoderFor, /*intact=*/true);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace rocket
