// SPDX-License-Identifier: MIT
#include "userspace/lab/evidence/vendor_program.h"

#include <algorithm>

#include "userspace/base/base64.h"
#include "userspace/lab/evidence/words.h"
#include "userspace/program/task_fields.h"

namespace rocket::evidence {
namespace {

Task LoadTask(const hw::Chip& chip, const Json& file, size_t index) {
  const std::vector<uint64_t> words = WordsOf(chip, file["tasks"][index]);
  Task task = TaskFromWords(chip, words);
  for (const Json& relocation : List(file["task_info"].at(index), "relocations", true)) {
    const size_t word = Member(relocation, "word");
    Require(word < task.words.size() && task.words[word] == words[word],
            "task {} has no register write at word {}", index, word);
    const int buffer = TensorIndex(file, relocation.at("tensor"));
    task.relocations.push_back({word, {buffer, hw::Command::FromWord(words[word]).value}});
  }
  return task;
}

}  // namespace

int TensorIndex(const Json& file, const Json& name) {
  const Json& tensors = List(file, "tensors");
  const auto found = std::find_if(tensors.begin(), tensors.end(),
                                  [&](const Json& tensor) { return tensor.at("name") == name; });
  Require(found != tensors.end(), "there is no tensor {}", Printable(name.dump()));
  return static_cast<int>(found - tensors.begin());
}

std::vector<size_t> TasksOfPlan(const Json& file, const std::string& plan) {
  std::vector<size_t> indices;
  for (const Json& index : List(file.at("plans"), plan.c_str(), true)) {
    indices.push_back(Number(index, "a task's index", 0, List(file, "tasks").size() - 1));
  }
  Require(indices.size() <= file["tasks"].size(), "a plan has more tasks than the file");
  return indices;
}

Program VendorProgram(const Json& file, const std::string& plan) {
  Program program;
  for (const Json& tensor : List(file, "tensors")) {
    const Json& data = tensor.at("data_base64");
    BufferPlan buffer{Member(tensor, "size"),
                      data.is_null() ? Bytes() : DecodeBase64(data.get_ref<const std::string&>()),
                      tensor.at("name"), tensor.at("role") == "input"};
    Require(data.is_null() || std::ssize(buffer.constants) == buffer.size,
            "'{}' holds {} bytes, not {}", Printable(buffer.name), buffer.constants.size(),
            buffer.size);
    program.buffers.push_back(std::move(buffer));
  }
  NpuStep step;
  for (const size_t index : TasksOfPlan(file, plan))
    step.tasks.push_back(LoadTask(*program.chip, file, index));
  program.steps.emplace_back(std::move(step));
  return program;
}

}  // namespace rocket::evidence
