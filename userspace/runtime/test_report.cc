// SPDX-License-Identifier: MIT
#include "userspace/runtime/test_report.h"

#include "userspace/base/base64.h"
#include "userspace/base/json.h"

namespace rocket {
namespace {

std::string EncodeTrimmed(ByteView bytes) {
  while (!bytes.empty() && bytes.back() == 0) bytes = bytes.first(bytes.size() - 1);
  return EncodeBase64(bytes);
}

Json ToJson(const Recording& recording) {
  const JobImage& image = recording.image;
  Json job{{"soc", image.chip->name},
           {"chained", image.submits[0].chained},
           {"status", TestReport::kStatuses[static_cast<int>(recording.result.status)]},
           {"core", recording.result.core},
           {"tasks_done", recording.result.tasks_done}};
  if (!recording.result.cause.empty()) job["cause"] = recording.result.cause;
  for (const hw::TaskLocation& task : image.submits[0].tasks) {
    job["tasks"].push_back({{"address", task.address}, {"words", task.words}});
  }
  for (size_t i = 0; i < image.regions.size(); ++i) {
    const JobImage::Region& region = image.regions[i];
    Json buffer{{"address", region.address},
                {"size", region.contents.size()},
                {"before", EncodeTrimmed(region.contents)}};
    if (!recording.returned[i].empty()) buffer["after"] = EncodeTrimmed(recording.returned[i]);
    job["buffers"].push_back(std::move(buffer));
  }
  return job;
}

}  // namespace

Bytes EncodeTestReport(const TestReport& report) {
  Json file{{"format", TestReport::kFormat},
            {"version", TestReport::kFormatVersion},
            {"system", report.system},
            {"device_tree", report.device_tree},
            {"results", Json::array()}};
  if (!report.unfinished.empty()) file["unfinished"] = report.unfinished;
  for (const TestReport::Result& result : report.results) {
    Json entry{{"name", result.name}, {"passed", result.passed}, {"notes", result.notes}};
    if (!result.answer.empty()) entry["answer"] = result.answer;
    if (result.job) entry["job"] = ToJson(*result.job);
    file["results"].push_back(std::move(entry));
  }
  return ToBytes(file.dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace rocket
