// SPDX-License-Identifier: MIT
#include "userspace/runtime/job_memory.h"

#include <algorithm>
#include <map>

#include "userspace/base/random.h"
#include "userspace/npu/chips.h"

namespace rocket {

JobMemory::JobMemory(const hw::Chip& chip, const NpuStep& step, std::span<Buffer* const> buffers,
                     const Job& job) {
  constexpr int64_t kPage = 4096;
  std::map<Buffer*, Ranges> touched{{job.reads[0], {{0, job.reads[0]->size()}}}};
  const auto touch = [&](BufferRef at, int64_t size) {
    Buffer* const buffer = buffers[at.buffer];
    const size_t first = at.offset / kPage * kPage;
    const size_t end = std::min<size_t>(RoundUp(at.offset + size, kPage), buffer->size());
    if (first < end) touched[buffer].push_back({first, end - first});
  };
  TaskFields fields(chip);
  for (const Task& task : step.tasks) {
    fields.Apply(task);
    const DecodedTask decoded = DecoderFor(chip).Decode(fields);
    reads_floats_ |= decoded.reads_floats;
    if (decoded.output) {
      const size_t index = &task - step.tasks.data();
      outputs_.push_back({index, *decoded.output, decoded.reads_floats});
    }
    // An address must be mapped even if the task makes no use of what lies there.
    for (const Task::Relocation& relocation : task.relocations) touch(relocation.target, 1);
    for (const Access& access : decoded.accesses) {
      const std::optional<BufferRef> base = fields.Target(*access.base);
      if (!base) continue;
      const BufferRef at = *base + access.offset;
      touch(at, access.size);
      if (!access.writes()) continue;
      const size_t address = buffers[at.buffer]->address() + at.offset;
      outputs_.back().planes.push_back({address, static_cast<size_t>(access.size)});
    }
  }
  for (auto& [buffer, ranges] : touched) {
    std::ranges::sort(ranges, {}, &ByteRange::offset);
    Ranges joined;
    for (const ByteRange& range : ranges) Extend(joined, range);
    const bool writable = std::ranges::count(job.writes, buffer) > 0;
    for (const ByteRange& range : joined) pages_.push_back({buffer, range, writable});
  }
  std::ranges::stable_sort(pages_, {}, [](const Pages& pages) { return pages.buffer->address(); });
}

Snapshot JobMemory::Read() const {
  Snapshot snapshot;
  for (const Pages& pages : pages_) {
    const auto address = static_cast<uint32_t>(pages.buffer->address() + pages.range.offset);
    pages.buffer->Read(pages.range.offset, pages.range.size, [&](ByteView bytes) {
      snapshot.push_back({address, ToBytes(bytes)});
    });
  }
  return snapshot;
}

void JobMemory::Write(const Snapshot& snapshot) const {
  for (size_t i = 0; i < pages_.size(); ++i) {
    if (pages_[i].writable) pages_[i].buffer->CopyIn(snapshot[i].contents, pages_[i].range.offset);
  }
}

void JobMemory::Scramble(Snapshot& snapshot, uint64_t seed) const {
  // Each fp16 value then has a magnitude from 1/8 to 2.
  const uint64_t kept = reads_floats_ ? 0x8fff8fff8fff8fff : UINT64_MAX;
  const uint64_t exponents = reads_floats_ ? 0x3000300030003000 : 0;
  Random random(seed);
  for (size_t i = 0; i < pages_.size(); ++i) {
    Bytes& bytes = snapshot[i].contents;
    for (size_t at = 0; pages_[i].writable && at + 8 <= bytes.size(); at += 8)
      Store(bytes, at, (random.Next() & kept) | exponents);
  }
}

Snapshot JobMemory::Joined(const Snapshot& snapshot) const {
  Snapshot joined;
  for (size_t i = 0; i < pages_.size(); ++i) {
    const MemoryRegion& part = snapshot[i];
    if (i == 0 || pages_[i].buffer != pages_[i - 1].buffer) joined.push_back({part.address});
    Bytes& bytes = joined.back().contents;
    bytes.resize(part.address - joined.back().address);
    bytes.insert(bytes.end(), part.contents.begin(), part.contents.end());
  }
  return joined;
}

}  // namespace rocket
