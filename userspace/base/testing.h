// SPDX-License-Identifier: MIT
// What the unit tests share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "userspace/base/error.h"

namespace rocket {

// Returns the message of the Error that `body` throws.
template <typename Body>
std::string ErrorOf(Body&& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT(::rocket::ErrorOf([&] { statement; }), ::testing::HasSubstr(text))

// A fixture for tests that read the corpus of outside evidence.
class CorpusTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const char* root = std::getenv("ROCKET_CORPUS");
    if (root == nullptr || *root == '\0') GTEST_SKIP() << "no corpus: ROCKET_CORPUS is not set";
    root_ = root;
  }

  std::string Path(const std::string& name) const { return root_ + "/" + name; }

 private:
  std::string root_;
};

}  // namespace rocket
