// SPDX-License-Identifier: MIT
#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "tools/cli/classes.h"
#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"
#include "userspace/compiler/compile.h"
#include "userspace/graph/npy.h"
#include "userspace/import/model.h"
#include "userspace/runtime/session.h"

namespace rocket::cli {
namespace {

struct Output {
  const Tensor& tensor;
  std::vector<RankedClass> top;
  std::string file;  // Empty if it was not saved.
};

std::string Save(const std::string& folder, size_t index, const Tensor& tensor, ByteView data) {
  if (folder.empty()) return "";
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  Require(!error, "cannot create the folder {}: {}", folder, error.message());
  std::string path = std::filesystem::path(folder) / fmt::format("output_{}.npy", index);
  WriteFile(path, EncodeNpy(tensor, data));
  return path;
}

std::set<int> CoresUsed(const Session& session) {
  std::set<int> cores;
  for (const JobResult& job : session.jobs()) cores.insert(job.core);
  return cores;
}

size_t NpuOperators(const Session& session) {
  const std::vector<Placement>& placements = session.program().placements;
  return std::count_if(placements.begin(), placements.end(), std::mem_fn(&Placement::on_npu));
}

void PrintAsJson(const DeviceInfo& device, const Session& session,
                 const std::vector<Output>& outputs) {
  Json json{{"device", device.name},
            {"simulated", device.is_sim},
            {"cores", CoresUsed(session)},
            {"submits", session.jobs().size()},
            {"npu_operators", NpuOperators(session)},
            {"cpu_operators", session.program().placements.size() - NpuOperators(session)},
            {"outputs", Json::array()}};
  for (const Output& output : outputs) {
    Json entry = TensorJson(output.tensor);
    if (!output.file.empty()) entry["file"] = output.file;
    for (const RankedClass& ranked : output.top) {
      entry["top"].push_back({{"class", ranked.index}, {"score", ranked.score}});
      if (!ranked.label.empty()) entry["top"].back()["label"] = ranked.label;
    }
    json["outputs"].push_back(entry);
  }
  PrintJson(json);
}

void PrintAsText(const DeviceInfo& device, const Session& session,
                 const std::vector<Output>& outputs) {
  fmt::print("{} of {} operators ran on {}", NpuOperators(session),
             session.program().placements.size(), Printable(device.name));
  if (!session.jobs().empty()) {
    fmt::print(", core {}, in {} submit(s)", fmt::join(CoresUsed(session), " and "),
               session.jobs().size());
  }
  fmt::print("\n");
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Output& output = outputs[i];
    fmt::print("output {}: {}{}{}\n", i, TensorText(output.tensor),
               output.file.empty() ? "" : ", saved as ", Printable(output.file));
    Table table;
    for (const RankedClass& ranked : output.top) {
      table.push_back({"", fmt::format("class {}", ranked.index),
                       fmt::format("{:.4f}", ranked.score), ranked.label});
    }
    Print(table);
  }
}

}  // namespace

int Run(const Options& options) {
  const Graph graph = LoadModel(options.model);
  const std::vector<Bytes> inputs = ReadInputs(graph, options.inputs);
  const Labels labels = options.labels.empty() ? Labels() : ReadLabels(options.labels, graph);
  const auto device = OpenChosenDevice(options);
  Session session(*device, Compile(graph, OptionsFor(*device, options.compile)), options.core);
  NoteDeclined(session.program());

  const std::vector<Bytes> results = session.Run(inputs);
  std::vector<Output> outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& tensor = graph.tensors[graph.outputs[i]];
    outputs.push_back({tensor, TopClasses(tensor, results[i], labels),
                       Save(options.output_dir, i, tensor, results[i])});
  }
  (options.json ? PrintAsJson : PrintAsText)(device->info(), session, outputs);
  return kExitDone;
}

}  // namespace rocket::cli
