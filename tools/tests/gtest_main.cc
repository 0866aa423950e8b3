// SPDX-License-Identifier: MIT
// The main() of the C++ tests. One program holds the tests of a whole Bazel package, and it runs
// those of the source file that its argument names.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <iostream>
#include <set>
#include <string>

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  const std::string file = argc == 2 ? argv[1] : "";
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();

  // A filter lists the tests to leave out after a minus sign.
  std::string filter = GTEST_FLAG_GET(filter);
  if (filter.find('-') == std::string::npos) filter += '-';
  std::set<std::string> names;
  bool has_tests = false;
  for (int i = 0; i < all.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *all.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j) {
      const testing::TestInfo& test = *suite.GetTestInfo(j);
      const std::string name = std::string(suite.name()) + "." + test.name();
      if (!names.insert(name).second) {
        std::cerr << "two tests of this package are named " << name << "\n";
        return 1;
      }
      if (test.file() == file) {
        has_tests = true;
      } else {
        filter += ":" + name;
      }
    }
  }
  if (!has_tests) {
    std::cerr << "the argument must name a source file that has tests, not '" << file << "'\n";
    return 1;
  }
  GTEST_FLAG_SET(filter, filter);
  return RUN_ALL_TESTS();
}
