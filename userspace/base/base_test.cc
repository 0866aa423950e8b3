// SPDX-License-Identifier: MIT
#include <unistd.h>

#include <cmath>

#include "userspace/base/base64.h"
#include "userspace/base/file.h"
#include "userspace/base/half.h"
#include "userspace/base/random.h"
#include "userspace/base/shared_bytes.h"
#include "userspace/base/testing.h"
#include "userspace/base/text.h"

namespace rocket {
namespace {

TEST(File, ReadsBackWhatWasWritten) {
  const std::string path = testing::TempDir() + "/file";
  const Bytes contents = Random(1).Noise(700001);
  WriteFile(path, contents);
  EXPECT_EQ(ReadFile(path), contents);
}

TEST(File, ErrorsNamePathAndCause) {
  EXPECT_ERROR(ReadFile("/no/such"), "cannot read /no/such: No such file");
  EXPECT_ERROR(ReadFile("/"), "Is a directory");
  EXPECT_ERROR(WriteFile("/no/such", {}), "cannot write /no/such: No such file");
}

TEST(File, RefusesAFilePastTheLimit) {
  const std::string path = testing::TempDir() + "/sparse";
  WriteFile(path, {});
  ASSERT_EQ(truncate(path.c_str(), kMaxFileBytes + 1), 0);
  EXPECT_ERROR(ReadFile(path), "larger than the limit of 1024 MiB");
}

TEST(Printable, KeepsTextAndEscapesTheRest) {
  EXPECT_EQ(Printable("Größe 猫 🐈"), "Größe 猫 🐈");
  EXPECT_EQ(Printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(Printable("\xc2\x9b \xc0\xaf \xed\xa0\x80 \xe7\x8c"),
            "\\xc2\\x9b \\xc0\\xaf \\xed\\xa0\\x80 \\xe7\\x8c");
}

TEST(Random, MatchesThePublishedSplitMix64Sequence) {
  Random random(0);
  EXPECT_EQ(random.Next(), 0xe220a8397b1dcdaf);
  EXPECT_EQ(random.Next(), 0x6e789e6aa1b965f4);
}

TEST(Base64, IsTheStandardOneAndRoundTrips) {
  EXPECT_EQ(EncodeBase64(Bytes{'f', 'o', 'o', 0xfb}), "Zm9v+w==");
  for (size_t size = 0; size < 50; ++size) {
    const Bytes bytes = Random(size).Noise(size);
    EXPECT_EQ(DecodeBase64(EncodeBase64(bytes)), bytes);
  }
  EXPECT_ERROR(DecodeBase64("Zm9v!"), "not base64");
}

TEST(Half, RoundTripsAndRoundsToEven) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    if ((bits & 0x7fff) > 0x7c00) continue;
    ASSERT_EQ(ToHalf(FromHalf(bits)), bits);
  }
  EXPECT_EQ(FromHalf(0xc100), -2.5f);
  EXPECT_EQ(FromHalf(1), 0x1p-24f);
  EXPECT_EQ(FromHalf(ToHalf(2049)), 2048);
  EXPECT_EQ(FromHalf(ToHalf(2051)), 2052);
  EXPECT_EQ(ToHalf(65520), 0x7c00);
  EXPECT_TRUE(std::isnan(FromHalf(ToHalf(NAN))));
}

TEST(SharedBytes, CopiesShareUntilOneIsEdited) {
  SharedBytes first = Bytes{1, 2, 3};
  const SharedBytes second = first, part = first.Share(ByteView(first).last(2));
  EXPECT_EQ(second.data(), first.data());
  first.Edit()[2] = 9;
  EXPECT_THAT(ToBytes(first), testing::ElementsAre(1, 2, 9));
  EXPECT_THAT(ToBytes(part), testing::ElementsAre(2, 3));
  EXPECT_EQ(part.data(), &second[1]);
}

}  // namespace
}  // namespace rocket
