// SPDX-License-Identifier: MIT
#include <algorithm>
#include <numeric>

#include "tools/cli/image.h"
#include "tools/cli/labels.h"
#include "userspace/base/random.h"
#include "userspace/base/testing.h"
#include "userspace/base/text.h"

namespace rocket::cli {
namespace {

TEST(ImageRange, IsWhatBlackAndWhiteGive) {
  const Tensor floats{"x", DataType::kFloat32, {4, 3, 8, 8}};
  const auto range = [](const Tensor& tensor, Normalization normalization) {
    const Interval found = ImageRange(tensor, normalization);
    return std::pair<float, float>(found.least, found.most);
  };
  EXPECT_EQ(range(floats, Normalization::kNone), std::pair(0.f, 255.f));
  EXPECT_EQ(range(floats, Normalization::kUnit), std::pair(0.f, 1.f));
  EXPECT_EQ(range(floats, Normalization::kSigned), std::pair(-1.f, 1.f));
  EXPECT_NEAR(range(floats, Normalization::kImageNet).first, -2.1179, 1e-4);
  EXPECT_NEAR(range(floats, Normalization::kImageNet).second, 2.64, 1e-4);
  const Tensor bytes{"x", DataType::kInt8, {1, 8, 8, 1}, {{0.5}, {2}}};
  EXPECT_EQ(range(bytes, Normalization::kWholeRange), std::pair(-65.f, 62.5f));
  EXPECT_ERROR(ImageRange(floats, Normalization::kWholeRange), "give --normalize");
}

TEST(Letterbox, KeepsProportionsAndCentres) {
  Random random(1);
  for (int i = 0; i < 1000; ++i) {
    const auto size = [&] { return random.Between(1, 3000); };
    const Image image{size(), size()};
    const ImageShape shape{size(), size(), 3, false};
    const Area area = AreaOf(image, shape, {.letterbox = true});
    ASSERT_TRUE(area.width == shape.width || area.height == shape.height);
    ASSERT_THAT(shape.width - area.width - 2 * area.left, testing::AnyOf(0, 1));
    ASSERT_THAT(shape.height - area.height - 2 * area.top, testing::AnyOf(0, 1));
    ASSERT_LE(std::abs(area.width * image.height - area.height * image.width),
              std::max(image.width, image.height));
  }
}

TEST(Labels, TakeTheirIndicesInAnyOrderAndForm) {
  constexpr const char* kForms[] = {
      "{0} {1}\n",    "{0}\t{1}\r\n", "{0}:{1}\r",     "  {0}: {1}\n\n", "{0},\"{1}\"\n",
      "{0}. {1}\n",   "{0} - {1}\n",  "{0}: '{1}',\n", "{0:03};{1}\n",   "\"{0}\": \"{1}\",\n",
      "{0}.0,{1},\n", "{1},{0}\n",    "{1} {0}\n",     "\"{1}\": {0},\n"};
  Random random(2);
  for (int round = 0; round < 500; ++round) {
    const size_t count = random.Between(2, 40), first = random.Between(0, 1);
    std::vector<size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (size_t i = 1; i < count; ++i) std::swap(order[i], order[random.Between(0, i)]);
    const char* const form = kForms[round % std::size(kForms)];
    Labels names(count);
    std::string text = first == 0 && round % 2 == 0 ? "# index and name\n" : "";
    for (const size_t i : order) {
      names[i] = fmt::format("the {0:c}{1:c}, or {0:c}", 'a' + int(i % 26), 'a' + int(i / 26));
      text += fmt::format(fmt::runtime(form), first + i, names[i]);
    }
    ASSERT_EQ(ParseLabels(text, {count}), names) << text;
  }
}

TEST(Labels, KeepNumbersThatArePartOfAName) {
  for (const Labels& names :
       {Labels{"1 star", "2 stars", "3 stars"}, Labels{"2", "0", "1"},
        Labels{"0 km/h", "30 km/h", "50 km/h"}, Labels{"class 0", "class 2", "class 1"},
        Labels{"none", "1 euro", "2 pounds"}, Labels{"a", "", "7 Up"}}) {
    EXPECT_EQ(ParseLabels(Join(names, "\n"), {3}), names);
  }
  EXPECT_EQ(ParseLabels("2 -\n0 ,\n1 :", {3}), (Labels{",", ":", "-"}));
}

TEST(Labels, ThatDoNotFitAreRefused) {
  EXPECT_ERROR(ParseLabels("0 a\n1 b\n1 c", {3}), "line 3 gives the index 1 again");
  EXPECT_ERROR(ParseLabels("0 a\n1 b\n3 c", {3}), "names 4 classes, but the model has 3");
  EXPECT_ERROR(ParseLabels("0 a\n4000000000 b", {2}), "names 4000000001 classes");
  EXPECT_ERROR(ParseLabels("", {3}), "names 0 classes");
}

}  // namespace
}  // namespace rocket::cli
