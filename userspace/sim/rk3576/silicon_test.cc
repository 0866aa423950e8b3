// SPDX-License-Identifier: MIT
// Checks the sim against records from a real board, with the vendor's own command words.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <set>

#include "userspace/base/file.h"
#include "userspace/base/testing.h"
#include "userspace/sim/common/memory.h"
#include "userspace/sim/rk3576/npu.h"

namespace rocket::sim::rk3576 {
namespace {

using nlohmann::json;

uint64_t Hex(const json& text) { return std::stoull(text.get<std::string>(), nullptr, 16); }

class Silicon : public CorpusTest {
 protected:
  json Record(const std::string& name) const { return json::parse(ReadFile(Path(name))); }

  static std::vector<uint64_t> FirstTask(const json& record) {
    std::vector<uint64_t> words;
    for (const json& word : record["tasks"][0]) words.push_back(Hex(word));
    return words;
  }

  void RunTask(std::vector<uint64_t> words) {
    const hw::TaskLocation task{0x1000, static_cast<uint32_t>(words.size())};
    words.push_back(0);
    memory_.Map(task.address, ToBytes(words));
    SharedState shared;
    Core core(memory_, shared);
    StartChain(core, task, 1);
    while (core.running()) core.Step();
    ASSERT_FALSE(core.stalled());
    EXPECT_THAT(core.remarks(), testing::IsEmpty());
  }

  // The output of a coreutils filter.
  static Bytes Filter(const std::string& command, ByteView input) {
    const std::string path = testing::TempDir() + "/filter";
    WriteFile(path, input);
    EXPECT_EQ(std::system((command + " <" + path + " >" + path + ".out").c_str()), 0);
    return ReadFile(path + ".out");
  }

  Memory memory_;
};

TEST_F(Silicon, ReplayOfTheVendorRuntimesBuffers) {
  const json record = Record("silicon/vendor_replay_conv2d.json");
  ByteSpan output;
  for (const json& buffer : record["buffers"]) {
    const ByteSpan bytes = memory_.Map(
        Hex(buffer["address"]),
        buffer["file"].is_null() ? Bytes(buffer["size"].get<size_t>())
                                 : ReadFile(Path("silicon/" + buffer["file"].get<std::string>())));
    if (buffer["role"] == "output") output = bytes;
  }
  RunTask(FirstTask(record));

  const json& board = record["output"];
  ASSERT_EQ(output.size(), board["size"]);
  EXPECT_EQ(std::set<uint8_t>(output.begin(), output.end()).size(), board["distinct"]);
  EXPECT_EQ(output.size() - std::count(output.begin(), output.end(), 0), board["nonzero"]);
  EXPECT_EQ(__builtin_bswap32(Load<uint32_t>(output, 0)), Hex(board["head_hex"]));
}

TEST_F(Silicon, DigestOfAWholeOutput) {
  const json record = Record("silicon/vendor_digest_exp2.json");
  const json program = Record(record["vendor_case"]);

  std::map<std::string, uint32_t> addresses;
  ByteSpan output;
  json output_tensor;
  for (const json& tensor : program["tensors"]) {
    Bytes contents(tensor["size"].get<size_t>());
    if (tensor["role"] == "input") {
      contents = ReadFile(Path("silicon/vendor_replay_conv2d/bo03.bin"));
    } else if (tensor["role"] == "constant") {
      contents = Filter("base64 -d", ToBytes(tensor["data_base64"].get<std::string>()));
    }
    const uint32_t address = (addresses.size() + 1) << 24;
    addresses[tensor["name"]] = address;
    const ByteSpan bytes = memory_.Map(address, contents);
    if (tensor["role"] == "output") {
      output = bytes;
      output_tensor = tensor;
    }
  }
  std::vector<uint64_t> words = FirstTask(program);
  for (const json& relocation : program["task_info"][0]["relocations"]) {
    words[relocation["word"]] += uint64_t{addresses.at(relocation["tensor"])} << 16;
  }
  RunTask(words);

  // The vendor's runtime gives float32 in NCHW order, through a fused multiply-add.
  const float scale = output_tensor["quant"]["scale"];
  const float shift = -scale * output_tensor["quant"]["zero_point"].get<float>();
  const size_t channels = output_tensor["shape"][1];
  const size_t pixels = output.size() / channels;
  std::vector<float> values;
  for (size_t c = 0; c < channels; ++c) {
    for (size_t pixel = 0; pixel < pixels; ++pixel) {
      const float level = Load<int8_t>(output, (c / 16 * pixels + pixel) * 16 + c % 16);
      values.push_back(std::fma(level, scale, shift));
    }
  }
  const Bytes digest = Filter("md5sum", ToBytes(values));
  ASSERT_GE(digest.size(), 32u);
  EXPECT_EQ(std::string(digest.begin(), digest.begin() + 32),
            record["output"]["md5"].get<std::string>());
}

}  // namespace
}  // namespace rocket::sim::rk3576
