// SPDX-License-Identifier: MIT
#include "userspace/runtime/rocket_npu.h"

#include "userspace/base/file.h"
#include "userspace/graph/synthetic.h"
#include "userspace/import/tflite_writer.h"
#include "userspace/runtime/testing.h"

namespace rocket {
namespace {

using testing::HasSubstr;

TEST(CInterface, RunsAModelAndNamesEachMisuse) {
  const Graph graph = SyntheticNetwork(1, DataType::kUint8, {1, 2, 2, 3}, 7).Convolve({}).graph();
  const std::string path = testing::TempDir() + "/model.tflite";
  WriteFile(path, WriteTflite(graph));
  const std::vector<Bytes> inputs = NoiseInputs(graph, 1);

  rocket_session* session = nullptr;
  EXPECT_EQ(rocket_session_open("/no/model", "sim", 0, &session), ROCKET_ERROR_INPUT);
  EXPECT_THAT(rocket_last_error(), HasSubstr("/no/model"));
  EXPECT_EQ(rocket_session_open(path.c_str(), "/no/node", 0, &session), ROCKET_ERROR_DEVICE);
  EXPECT_EQ(rocket_session_run(session), ROCKET_ERROR_INPUT);
  ASSERT_EQ(rocket_session_open(path.c_str(), "sim", ROCKET_ANY_CORE, &session), ROCKET_OK);
  EXPECT_EQ(rocket_session_input_size(session, 0), 12u);
  EXPECT_EQ(rocket_session_input_size(session, 1), 0u);

  Bytes output(rocket_session_output_size(session, 0));
  EXPECT_EQ(rocket_session_run(session), ROCKET_ERROR_INPUT);
  EXPECT_STREQ(rocket_last_error(), "input 0 was not set");
  EXPECT_EQ(rocket_session_get_output(session, 0, output.data(), output.size()),
            ROCKET_ERROR_INPUT);
  EXPECT_EQ(rocket_session_set_input(session, 0, inputs[0].data(), 11), ROCKET_ERROR_INPUT);
  EXPECT_STREQ(rocket_last_error(), "input 0 has 12 bytes, not 11");

  EXPECT_EQ(rocket_session_set_input(session, 0, inputs[0].data(), 12), ROCKET_OK);
  EXPECT_EQ(rocket_session_run(session), ROCKET_OK);
  EXPECT_EQ(rocket_session_get_output(session, 0, output.data(), output.size()), ROCKET_OK);
  EXPECT_EQ(output, Session(*OpenDevice("sim"), Compile(graph)).Run(inputs)[0]);
  rocket_session_close(session);
}

}  // namespace
}  // namespace rocket
