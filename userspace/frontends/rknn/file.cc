// SPDX-License-Identifier: MIT
#include "userspace/frontends/rknn/file.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/frontends/builder.h"
#include "userspace/frontends/rknn/rknn.h"
#include "userspace/frontends/rknn/rknn_generated.h"
#include "userspace/program/program.h"

namespace rocket {
namespace rknn {
namespace {

namespace fb = flatbuffers;

constexpr std::string_view kMagic = "RKNN", kEncryptedMagic = "CYPTRKNN";
constexpr uint64_t kVersion = 6;
constexpr size_t kVersionAt = 8, kSizeAt = 16, kHeaderBytes = 64, kRecordBytes = 40;
constexpr int kLastVariableKind = 3, kCommandsKind = 9, kTasksKind = 10;
constexpr size_t kMaxGraphs = 512;
constexpr int kCpu = 0, kNpu = 2;

std::string Text(const fb::String* text) {
  return text == nullptr ? "" : ImportName(text->string_view());
}

const schema::Model& Open(ByteView file) {
  if (AsText(file).starts_with(kEncryptedMagic)) {
    Fail(ErrorKind::kUnsupported,
         "it is an encrypted RKNN model; export it again without encryption");
  }
  Require(file.size() >= kHeaderBytes, "the RKNN model is truncated");
  if (const auto version = Load<uint64_t>(file, kVersionAt); version != kVersion) {
    Fail(ErrorKind::kUnsupported, "it is an RKNN model of version {}, and only version {} is known",
         version, kVersion);
  }
  // The FlatBuffer is followed by a second description of the ports, which is not read.
  const auto size = Load<uint64_t>(file, kSizeAt);
  const size_t rest = file.size() - kHeaderBytes;
  Require(size <= rest && rest - size >= 8 &&
              Load<uint64_t>(file, kHeaderBytes + size) <= rest - size - 8,
          "the RKNN model is truncated");
  Require(size < FLATBUFFERS_MAX_BUFFER_SIZE, "the RKNN model passes FlatBuffers' limit of 2 GiB");
  fb::Verifier verifier(&file[kHeaderBytes], size);
  Require(size >= 8 && schema::VerifyModelBuffer(verifier), "the RKNN model is damaged");
  const schema::Model& model = *schema::GetModel(&file[kHeaderBytes]);
  if (hw::FindChip(Text(model.chip())) == nullptr) {
    Fail(ErrorKind::kUnsupported, "it was compiled for '{}', not for the {}", Text(model.chip()),
         hw::ChipNames());
  }
  Require(fb::VectorLength(model.graphs()) > 0, "it has no graph");
  if (model.graphs()->size() > 1 && !Text(model.shapes()).starts_with("dynamic"))
    Fail(ErrorKind::kUnsupported, "it has several graphs for one set of shapes");
  Require(model.graphs()->size() <= kMaxGraphs, "it has more than the limit of {} sets of shapes",
          kMaxGraphs);
  return model;
}

class Reader {
 public:
  Reader(ByteView bytes, size_t graph, File& file)
      : model_(Open(bytes)),
        graph_(*model_.graphs()->Get(graph)),
        file_(file),
        left_(4 * bytes.size()) {}

  void Run() {
    file_.chip = hw::FindChip(Text(model_.chip()));
    file_.share_sizes.resize(file_.chip->cores);
    for (const schema::Tensor* tensor : List(graph_.tensors())) ReadTensor(*tensor);
    for (const schema::Node* node : List(graph_.nodes())) ReadNode(*node);
    file_.inputs = Indices(graph_.inputs());
    file_.outputs = Indices(graph_.outputs());
    file_.graph_count = model_.graphs()->size();
    FindScratch();
    ReadNormalisations();
    ReadRelocations();
    ReadPlans();
  }

 private:
  // A FlatBuffer's lists may share their bytes, so a small file could describe a huge model. All
  // that is read is therefore charged to a budget that follows from the file's size.
  void Spend(size_t bytes) {
    Require(bytes <= left_, "the RKNN model is damaged: its lists overlap");
    left_ -= bytes;
  }

  template <typename T>
  std::vector<typename fb::Vector<T>::return_type> List(const fb::Vector<T>* list) {
    Spend(4 * fb::VectorLength(list));
    if (list == nullptr) return {};
    return {list->begin(), list->end()};
  }

  std::string Name(const fb::String* text) {
    std::string name = Text(text);
    Spend(name.size() / 4);
    return name;
  }

  std::vector<int> Indices(const fb::Vector<int>* list) {
    std::vector<int> indices = List(list);
    for (const int index : indices) {
      Require(index >= 0 && index < std::ssize(file_.tensors), "there is no tensor {}", index);
    }
    return indices;
  }

  static ByteView View(const fb::Vector<uint8_t>* bytes) {
    return bytes == nullptr ? ByteView() : ByteView(bytes->data(), bytes->size());
  }

  void ReadTensor(const schema::Tensor& given) {
    Entry tensor{Name(given.name()),
                 static_cast<Type>(given.type()),
                 static_cast<Layout>(given.layout()),
                 List(given.shape()),
                 List(given.stored_shape()),
                 {List(given.scales()), List(given.zero_points())},
                 given.kind() > 0 && given.kind() <= kLastVariableKind,
                 given.offset(),
                 given.size()};
    if (!tensor.variable) {
      Require(given.blob() == 0 || given.blob() < fb::VectorLength(model_.blobs()),
              "'{}' has no data", tensor.name);
      if (given.blob() > 0) tensor.data = View(model_.blobs()->Get(given.blob())->data());
      tensor.size = std::ssize(tensor.data);
    }
    if (given.kind() == kCommandsKind) file_.commands = tensor.data;
    if (given.kind() == kTasksKind) records_ = tensor.data;
    if (given.name() != nullptr) {
      Spend(given.name()->size());
      const auto [entry, added] =
          by_name_.try_emplace(given.name()->string_view(), file_.tensors.size());
      if (!added) entry->second = -1;
    }
    file_.tensors.push_back(std::move(tensor));
  }

  // Where there are none, some files have a single byte.
  static ByteView Attributes(const schema::Node& given) {
    return fb::VectorLength(given.attributes()) > 1 ? View(given.attributes()) : ByteView();
  }

  static bool HasOlderAttributes(const schema::Node& given) {
    const auto* const table = reinterpret_cast<const fb::Table*>(given.older_attributes());
    return table != nullptr && Attributes(given).empty() &&
           fb::ReadScalar<fb::voffset_t>(table->GetVTable()) > 4;
  }

  void FindScratch() {
    std::set<int> valued(file_.inputs.begin(), file_.inputs.end());
    for (const Node& node : file_.nodes) valued.insert(node.outputs.begin(), node.outputs.end());
    for (const Node& node : file_.nodes) {
      for (size_t i = 1; i < node.inputs.size(); ++i) {
        Entry& tensor = file_.tensors[node.inputs[i]];
        tensor.scratch = tensor.variable && !valued.contains(node.inputs[i]);
      }
    }
  }

  void ReadNode(const schema::Node& given) {
    const Node& node = file_.nodes.emplace_back(Node{
        Name(given.type()), Name(given.name()), given.target() == kNpu, Indices(given.inputs()),
        Indices(given.outputs()), Attributes(given), HasOlderAttributes(given)});
    Spend(node.attributes.size());
    if (node.on_npu) file_.read_by_npu.insert(node.inputs.begin(), node.inputs.end());
    if (given.target() != kCpu && given.target() != kNpu) {
      Fail(ErrorKind::kUnsupported, "its operator {} is for neither the NPU nor the CPU",
           node.name);
    }
    for (const auto* counts : {given.task_counts(), given.table_load_counts()}) {
      for (const hw::RknnPlan& plan : file_.chip->rknn_plans) {
        if (plan.counted && plan.entry < fb::VectorLength(counts))
          task_counts_[plan.entry] += counts->Get(plan.entry);
      }
      const size_t cores = file_.share_sizes.size(), length = fb::VectorLength(counts);
      for (size_t core = 0; length > cores && core < cores; ++core)
        file_.share_sizes[core] += counts->Get(length - cores + core);
    }
  }

  void ReadNormalisations() {
    file_.normalisations.resize(file_.inputs.size());
    const auto given = List(graph_.normalisations());
    for (size_t i = 0; i < std::min(given.size(), file_.inputs.size()); ++i) {
      const Normalisation one{List(given[i]->means()), List(given[i]->deviations())};
      if (!std::ranges::is_sorted(List(given[i]->order()))) {
        Fail(ErrorKind::kUnsupported, "it reorders the channels of input {}", i);
      }
      Require(one.means.size() == one.deviations.size(),
              "input {} has unequal numbers of means and deviations", i);
      for (size_t c = 0; c < one.means.size(); ++c) {
        Require(std::isfinite(one.means[c]) && std::isnormal(one.deviations[c]) &&
                    one.deviations[c] > 0,
                "input {} has the mean {} and the deviation {}", i, one.means[c],
                one.deviations[c]);
        if (one.means[c] != 0 || one.deviations[c] != 1) {
          file_.normalisations[i] = one;
          break;
        }
      }
    }
  }

  void ReadRelocations() {
    for (const schema::Relocations* list : List(graph_.relocations())) {
      Require(list->tensor() != nullptr, "a relocation names no tensor");
      Spend(list->tensor()->size());
      const auto found = by_name_.find(list->tensor()->string_view());
      Require(found != by_name_.end() && found->second >= 0,
              "a relocation is for '{}', which is no one tensor", Text(list->tensor()));
      for (const schema::Use* use : List(list->uses())) {
        Require(
            use->word() < file_.commands.size() / 8 &&
                file_.relocations.try_emplace(use->word(), Address{found->second, use->offset()})
                    .second,
            "a relocation of '{}' is for no command word of its own", Text(list->tensor()));
      }
    }
  }

  TaskRecord Record(size_t index) const {
    const ByteView record = records_.subspan(index * kRecordBytes);
    const auto address = Load<uint64_t>(record, 32);
    const TaskRecord task{Load<uint32_t>(record, 4), Load<uint32_t>(record, 8), address / 8,
                          Load<uint32_t>(record, 24)};
    Require(task.node < file_.nodes.size() && file_.nodes[task.node].on_npu,
            "task {} is of no operator of the NPU", index);
    Require(address % 8 == 0 && task.words > 0 &&
                task.first_word + task.words <= file_.commands.size() / 8,
            "task {} lies outside the command words", index);
    return task;
  }

  // Each plan ends where the next starts, so they are read from the last to the first.
  void ReadPlans() {
    const std::vector<uint32_t> starts = List(graph_.plan_starts());
    const std::span<const hw::RknnPlan> plans = file_.chip->rknn_plans;
    size_t end = records_.size() / kRecordBytes;
    const bool has_tasks = end > 0;
    size_t listed = 0;
    for (const hw::RknnPlan& plan : plans) listed = plan.counted ? listed : plan.entry + 1;
    Require(!has_tasks || starts.size() == listed, "its tasks are not divided into plans");
    for (auto plan = plans.rbegin(); plan != plans.rend(); ++plan) {
      std::vector<TaskRecord>& tasks = file_.plans[plan->name];
      if (!has_tasks) continue;
      const size_t start = plan->counted ? end - task_counts_[plan->entry] : starts[plan->entry];
      Require(start <= end, "its tasks are not divided into plans");
      if (end - start > kMaxProgramTasks) {
        Fail(ErrorKind::kUnsupported, "it has more than the limit of {} tasks", kMaxProgramTasks);
      }
      for (size_t i = start; i < end; ++i) Spend(8 * tasks.emplace_back(Record(i)).words);
      end = start;
    }
  }

  const schema::Model& model_;
  const schema::Graph& graph_;
  File& file_;
  size_t left_;
  std::map<std::string_view, int> by_name_;  // The index is -1 if several tensors have the name.
  ByteView records_;
  std::map<size_t, size_t> task_counts_;  // The operators' counts, summed by entry.
};

}  // namespace

File::File(ByteView bytes, size_t graph) { Reader(bytes, graph, *this).Run(); }

}  // namespace rknn

bool LooksLikeRknn(ByteView file) {
  const std::string_view text = AsText(file);
  return text.starts_with(rknn::kMagic) || text.starts_with(rknn::kEncryptedMagic);
}

}  // namespace rocket
