// SPDX-License-Identifier: MIT
#include "userspace/api/c/rocket_npu.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "userspace/api/c/rocket_npu_cxx.h"
#include "userspace/base/file.h"
#include "userspace/frontends/tflite/writer.h"
#include "userspace/ir/synthetic.h"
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

class Shared : public testing::Test {
 protected:
  Shared() { WriteFile(path_, WriteTflite(graph_)); }

  Graph graph_ = SyntheticNetwork(1, DataType::kUint8, {1, 5, 4, 3}, 7).Convolve({}).graph();
  std::string path_ = testing::TempDir() + "/shared.tflite";
};

TEST_F(Shared, OpensFromMemoryAtAnyAlignmentAndKeepsNoPointer) {
  const std::vector<Bytes> inputs = NoiseInputs(graph_, 1),
                           expected = Session(*OpenDevice("sim"), Compile(graph_)).Run(inputs);
  for (const size_t offset : {0, 1}) {
    Bytes memory = WriteTflite(graph_);
    memory.insert(memory.begin(), offset, 0);
    rocket_npu::Session session(
        rocket_npu::Model::FromMemory(&memory[offset], memory.size() - offset, {.device = "sim"}));
    std::ranges::fill(memory, 0);
    EXPECT_EQ(session.Run({{inputs[0].data(), inputs[0].size()}}), expected);
  }
  rocket_model* model = nullptr;
  EXPECT_EQ(rocket_model_open_memory(nullptr, 9, nullptr, &model), ROCKET_ERROR_INPUT);
  const rocket_model_options on_sim{.size = sizeof(on_sim), .device = "sim"};
  EXPECT_EQ(rocket_model_open_memory(nullptr, 0, &on_sim, &model), ROCKET_ERROR_INPUT);
  EXPECT_THAT(rocket_last_error(), HasSubstr("is empty"));
}

// Whether `body` returns true in a forked child, and does not hang.
template <typename Body>
bool HoldsInAChild(Body body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST_F(Shared, AForkedChildIsRefusedAPipelineAndMayCloseIt) {
  const rocket_model_options options{.size = sizeof(options), .device = "sim"};
  rocket_model* model = nullptr;
  rocket_pipeline* pipeline = nullptr;
  ASSERT_EQ(rocket_model_open(path_.c_str(), &options, &model), ROCKET_OK);
  ASSERT_EQ(rocket_pipeline_create(model, 2, &pipeline), ROCKET_OK);
  const Bytes given = NoiseInputs(graph_, 1)[0];
  const Bytes expected = Session(*OpenDevice("sim"), Compile(graph_)).Run({given})[0];
  Bytes result(expected.size());
  const rocket_input input{given.data(), given.size()};
  const rocket_output output{result.data(), result.size()};
  const auto pops = [&] {
    return rocket_pipeline_pop(pipeline, &output, 1) == ROCKET_OK && result == expected;
  };
  ASSERT_EQ(rocket_pipeline_push(pipeline, &input, 1), ROCKET_OK);
  EXPECT_TRUE(HoldsInAChild([&] {
    if (pops() || std::strstr(rocket_last_error(), "before fork()") == nullptr) return false;
    rocket_pipeline_close(pipeline);
    return rocket_pipeline_create(model, 2, &pipeline) == ROCKET_OK &&
           rocket_pipeline_push(pipeline, &input, 1) == ROCKET_OK && pops();
  }));
  EXPECT_TRUE(pops());
  rocket_pipeline_close(pipeline);
  rocket_model_close(model);
}

TEST(Fork, WaitsForAStaticThatAnotherThreadInitialises) {
  std::atomic<bool> started = false;
  const auto slow = [&] {
    static const bool value = [&] {
      started = true;
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      return true;
    }();
    return value;
  };
  const std::jthread thread(slow);
  while (!started) std::this_thread::yield();
  EXPECT_TRUE(HoldsInAChild(slow));
}

TEST_F(Shared, AModelDescribesItsTensors) {
  const rocket_npu::Model model(path_, {.device = "sim"});
  ASSERT_EQ(model.inputs().size(), 1u);
  const rocket_tensor input = model.inputs()[0];
  EXPECT_STREQ(input.name, "input");
  EXPECT_EQ(Shape(input.shape, input.shape + input.rank), (Shape{1, 5, 4, 3}));
  EXPECT_EQ(std::tuple(input.type, input.bytes, input.scale, input.zero_point),
            std::tuple(ROCKET_UINT8, 60u, 0.04f, 7));
  EXPECT_EQ(model.outputs().at(0).bytes, 640u);
  EXPECT_EQ(rocket_model_npu_share(model.get()), 1);
}

TEST_F(Shared, ThreadsOfOneSessionGetTheirOwnResults) {
  rocket_npu::Session session(rocket_npu::Model(path_, {.device = "sim"}));
  std::vector<std::jthread> threads(4);
  for (int seed = 0; seed < 4; ++seed) {
    threads[seed] = std::jthread([&, input = NoiseInputs(graph_, seed)[0]] {
      const std::vector<Bytes> alone = Session(*OpenDevice("sim"), Compile(graph_)).Run({input});
      for (int run = 0; run < 100; ++run)
        EXPECT_TRUE(session.Run({{input.data(), input.size()}}) == alone);
    });
  }
}

TEST(CInterface, TakesArraysOfAnyShapeThatTheModelAllows) {
  const auto network = [](int height) {
    return SyntheticNetwork(1, DataType::kUint8, {1, height, 2, 3}, 7).Convolve({}).graph();
  };
  Graph graph = network(2);
  graph.declared = {{"input", {{{1}, {2, true}, {2}, {3}}}}};
  const Bytes file = WriteTflite(graph), input = NoiseInputs(network(5), 1)[0];
  const auto model = rocket_npu::Model::FromMemory(file.data(), file.size(), {.device = "sim"});
  EXPECT_EQ(rocket_model_resizable(model.get()), 1);
  const auto run = [&](const Shape& shape) {
    return rocket_npu::Session(model).RunArrays(
        {{input.data(), input.size(), shape.size(), shape.data()}});
  };
  const rocket_npu::Results results = run({1, 5, 2, 3});
  EXPECT_EQ(results.tensor(0).shape[1], 5);
  const ByteView output(static_cast<const uint8_t*>(results.data(0)), results.tensor(0).bytes);
  EXPECT_EQ(ToBytes(output), Session(*OpenDevice("sim"), Compile(network(5))).Run({input})[0]);
  EXPECT_EQ(results.data(1), nullptr);
  for (const auto& [shape, message] : {std::pair<Shape, const char*>{{1, 2, 5, 3}, "cannot be"},
                                       {{1, 6, 2, 3}, "36 bytes, not 30"},
                                       {{-1, -5, 2, 3}, "negative size"}}) {
    EXPECT_THROW(run(shape), rocket_npu::Error);
    EXPECT_THAT(rocket_last_error(), HasSubstr(message));
  }
}

TEST_F(Shared, ASessionOutlivesItsModel) {
  const rocket_model_options options{sizeof(options), "sim"};
  rocket_model* model = nullptr;
  rocket_session* session = nullptr;
  ASSERT_EQ(rocket_model_open(path_.c_str(), &options, &model), ROCKET_OK);
  ASSERT_EQ(rocket_session_create(model, 1, &session), ROCKET_OK);
  rocket_model_close(model);
  Bytes in(60), out(640);
  const rocket_input input{in.data(), in.size()};
  rocket_output output{out.data(), out.size()};
  EXPECT_EQ(rocket_session_infer(session, &input, 1, &output, 1), ROCKET_OK);
  EXPECT_EQ(rocket_session_infer(session, &input, 1, &output, 0), ROCKET_ERROR_INPUT);
  output.size -= 1;
  EXPECT_EQ(rocket_session_infer(session, &input, 1, &output, 1), ROCKET_ERROR_INPUT);
  EXPECT_STREQ(rocket_last_error(), "output 0 has 640 bytes, not 639");
  rocket_session_close(session);
}

TEST_F(Shared, OptionsMayBeOfAnOlderOrANewerRelease) {
  struct {
    rocket_model_options known;
    size_t later;
  } options{{sizeof(options), "sim"}, 0};
  const auto open = [&] {
    rocket_model* model = nullptr;
    const rocket_status status = rocket_model_open(path_.c_str(), &options.known, &model);
    rocket_model_close(model);
    return status;
  };
  EXPECT_EQ(open(), ROCKET_OK);
  options.later = 1;
  EXPECT_EQ(open(), ROCKET_ERROR_INPUT);
  options.known.size = offsetof(rocket_model_options, shapes);
  options.known.shape_count = 9;
  EXPECT_EQ(open(), ROCKET_OK);
  options.known.size = 0;
  EXPECT_EQ(open(), ROCKET_ERROR_INPUT);
}

TEST_F(Shared, APipelineGivesASessionsBytes) {
  const rocket_model_options options{
      .size = sizeof(options), .device = "sim", .cores = ROCKET_CORES_FRAMES};
  rocket_model* model = nullptr;
  rocket_pipeline* pipeline = nullptr;
  ASSERT_EQ(rocket_model_open(path_.c_str(), &options, &model), ROCKET_OK);
  ASSERT_EQ(rocket_pipeline_create(model, 2, &pipeline), ROCKET_OK);
  const size_t size = rocket_model_input(model, 0)->bytes;
  Bytes result(rocket_model_output(model, 0)->bytes);
  rocket_model_close(model);
  const rocket_output output{result.data(), result.size()};
  EXPECT_EQ(rocket_pipeline_pop(pipeline, &output, 1), ROCKET_ERROR_INPUT);
  const Bytes frames[] = {Random(1).Noise(size), Random(2).Noise(size)};
  for (const Bytes& frame : frames) {
    const rocket_input input{frame.data(), size};
    EXPECT_EQ(rocket_pipeline_push(pipeline, &input, 2), ROCKET_ERROR_INPUT);
    EXPECT_EQ(rocket_pipeline_push(pipeline, &input, 1), ROCKET_OK);
  }
  rocket_npu::Session session{rocket_npu::Model(path_, {.device = "sim"})};
  for (const Bytes& frame : frames) {
    EXPECT_EQ(rocket_pipeline_pop(pipeline, &output, 1), ROCKET_OK);
    EXPECT_TRUE(result == session.Run({{frame.data(), size}})[0]);
  }
  rocket_pipeline_close(pipeline);
}

TEST_F(Shared, TheWrapperThrowsTheLibrarysError) {
  EXPECT_THAT([&] { rocket_npu::Model(path_, {.device = "/no/node"}); },
              testing::Throws<rocket_npu::Error>(
                  testing::Property(&rocket_npu::Error::status, ROCKET_ERROR_DEVICE)));
}

}  // namespace
}  // namespace rocket
