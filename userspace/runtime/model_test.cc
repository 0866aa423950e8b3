// SPDX-License-Identifier: MIT
// Models: their Programs for other sizes, and what happens when their files change.
#include "userspace/runtime/model.h"

#include <unistd.h>

#include "userspace/base/file.h"
#include "userspace/frontends/builder.h"
#include "userspace/frontends/tflite/writer.h"
#include "userspace/ir/synthetic.h"
#include "userspace/runtime/model_copies.h"
#include "userspace/runtime/model_session.h"
#include "userspace/runtime/testing.h"

namespace rocket {
namespace {

std::vector<DeclaredInput> Declared() { return {{"x", {{{1}, {4, true, "height"}, {4}, {32}}}}}; }

// It has a layer for the NPU, and then a constant for the CPU. Both are the same at any height.
Graph NetworkOf(const ImportOptions& options) {
  const Shape shape = options.Resolve(Declared())[0];
  Graph graph = SyntheticNetwork(1, DataType::kUint8, shape, 7).Convolve({}).graph();
  const Tensor result = graph.tensors[graph.outputs[0]];
  const Tensor real{"real", DataType::kFloat32, result.shape};
  const TensorId factor =
      graph.Add({"factor", DataType::kFloat32, {1}, {}, ToBytes(std::vector<float>{3})});
  graph.outputs = {graph.Combine(Binary{Binary::Function::kMultiply},
                                 {graph.Apply(Convert{}, graph.outputs[0], real), factor}, real)};
  graph.declared = Declared();
  return graph;
}

std::vector<Shape> Height(int height, int channels = 32) { return {{1, height, 4, channels}}; }

std::vector<const Buffer*> ConstantsOf(const LoadedProgram& loaded) {
  std::vector<const Buffer*> places;
  for (size_t i = 0; i < loaded.program().buffers.size(); ++i) {
    if (loaded.constants(i) != nullptr) places.push_back(loaded.constants(i));
  }
  return places;
}

TEST(Model, SpreadsFramesInFlightOverTheCoresWithTheSameWeights) {
  const auto sim = OpenDevice("sim");
  Model model(NetworkOf, {}, {.reuse_memory = true});
  model.Load(*sim);
  EXPECT_EQ(&ModelCopies(model, 1).For(0), &model);
  const ModelCopies copies(model, 2);
  const std::shared_ptr<const LoadedProgram> spread = copies.For(1).loaded();
  EXPECT_EQ(spread->program().cores, Cores::kFrames);
  EXPECT_EQ(ConstantsOf(*spread), ConstantsOf(*model.loaded()));
  const std::vector<Bytes> inputs = NoiseInputs(NetworkOf({}), 1);
  Session first(spread), second(spread);
  for (Session* session : {&first, &second})
    EXPECT_EQ(session->Run(inputs), Session(model.loaded()).Run(inputs));
}

TEST(Model, SharesItsWeightsBetweenSizesAndKeepsTheLatestPrograms) {
  const auto sim = OpenDevice("sim");
  Model model(NetworkOf, {}, {.reuse_memory = true});
  model.Load(*sim);
  const auto five = model.LoadedFor(Height(5)), six = model.LoadedFor(Height(6));
  EXPECT_EQ(ConstantsOf(*five).size(), 1u);
  EXPECT_EQ(ConstantsOf(*five), ConstantsOf(*model.loaded()));
  EXPECT_EQ(model.LoadedFor(Height(5)), five);
  for (size_t i = 0; i < StageCache::kMaxBytes / StageCache::kLeastBytes; ++i) {
    model.LoadedFor(Height(7 + i));
    ASSERT_EQ(model.LoadedFor(Height(5)), five);
  }
  EXPECT_NE(model.LoadedFor(Height(6)), six);

  const Graph graph = NetworkOf({.input_shapes = Height(6)});
  const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
  EXPECT_EQ(Session(six).Run(inputs), Session(*sim, Compile(graph)).Run(inputs));
}

TEST(Model, TakesOnlyTheSizesThatItsGraphDeclares) {
  const auto sim = OpenDevice("sim");
  Model model(NetworkOf, {}, {.reuse_memory = true});
  model.Load(*sim);
  EXPECT_EQ(model.LoadedFor(Height(4)), model.loaded());
  EXPECT_ERROR(model.LoadedFor(Height(4, 33)), "[1, height, 4, 32], which cannot be");
}

TEST(Model, SharesNoWeightsThatDiffer) {
  const auto sim = OpenDevice("sim");
  uint64_t seed = 0;
  const auto importer = [&](const ImportOptions&) {
    Graph graph = SyntheticNetwork(++seed, DataType::kUint8, {1, 4, 4, 32}, 7).Convolve({}).graph();
    graph.declared = Declared();
    return graph;
  };
  Model model(importer, {}, {});
  model.Load(*sim);
  EXPECT_NE(ConstantsOf(*model.LoadedFor(Height(5))), ConstantsOf(*model.loaded()));
}

TEST(ModelSession, WorksOnWeightsOnceAndKeepsBoundedMemory) {
  constexpr int kDepth = 128;
  Tensor weights{"weights", DataType::kFloat32, {kDepth, kDepth}};
  weights.data = ToBytes(NoiseInputs({&weights, 1}, 1)[0]);
  const auto importer = [&](const ImportOptions& options) {
    Graph graph;
    graph.declared = {{"x", {{{1, true}, {1, true}, {kDepth}}}}};
    const Tensor x{"x", DataType::kFloat32, options.Resolve(graph.declared)[0]};
    graph.inputs = {graph.Add(x)};
    const Convolution product{.weights = graph.Add(Transposed(weights, {1, 0})), .matrix = true};
    graph.tensors[product.weights].shape = {kDepth, 1, 1, kDepth};
    graph.outputs = {graph.Apply(product, graph.inputs[0], x)};
    return graph;
  };
  const auto sim = OpenDevice("sim");
  Model model(importer, {}, {.reuse_memory = true});
  model.Load(*sim);
  ModelSession session(model);
  const auto run = [&](int batch, int rows) {
    const Tensor x{"x", DataType::kFloat32, {batch, rows, kDepth}};
    return ToBytes(session.Run({{NoiseInputs({&x, 1}, 1)[0]}}, {&x.shape, 1})[0]);
  };
  const Bytes first = run(2, 2);
  const size_t worked = model.worked_bytes();
  EXPECT_GT(worked, weights.bytes());
  for (int size = 0; size < 144; ++size) run(3 + size / 12, 1 + size % 12);
  EXPECT_EQ(model.worked_bytes(), worked);
  EXPECT_LT(session.kept_bytes(), ModelSession::kSpareBytes * 5 / 4);
  EXPECT_EQ(ConstantsOf(*model.LoadedFor({{{9, 9, kDepth}}})), ConstantsOf(*model.loaded()));
  EXPECT_EQ(run(2, 2), first);
  EXPECT_EQ(model.compiles(), 145u);
}

TEST(CheckedTasks, AreOnlyThoseOfANewKind) {
  CheckedTasks passed;
  const auto new_jobs = [&](int height) {
    return passed.AddNew(Compile(NetworkOf({.input_shapes = Height(height)}))).size();
  };
  EXPECT_EQ(new_jobs(20), 1u);
  for (const int height : {20, 3, 32}) EXPECT_EQ(new_jobs(height), 0u) << height;
  for (const int height : {33, 1}) EXPECT_EQ(new_jobs(height), 1u) << height;
}

class ModelFile : public testing::Test {
 protected:
  ModelFile() { Write(1); }

  void Write(uint64_t seed) const {
    Graph graph = SyntheticNetwork(seed, DataType::kUint8, {1, 4, 4, 3}, 7).Convolve({}).graph();
    graph.declared = {{"input", {{{1}, {4, true}, {4}, {3}}}}};
    WriteFile(path_, WriteTflite(graph));
  }

  std::string path_ = testing::TempDir() + "/changing.tflite";
  std::unique_ptr<Device> sim_ = OpenDevice("sim");
};

TEST_F(ModelFile, HoldsTheConstantsOfTheGraph) {
  const SourceFile file(path_);
  SourceFile view(file.contents());
  const Model model(std::move(view), {}, {});
  const Graph& graph = *model.graph();
  const SharedBytes& weights = graph.tensors[graph.operators[0].As<Convolution>()->weights].data;
  EXPECT_TRUE(file.mapped());
  EXPECT_TRUE(weights.begin() > file.contents().begin() && weights.end() <= file.contents().end());
}

TEST_F(ModelFile, IsNotReadAgainOnceItHasChanged) {
  Model early(SourceFile(path_), {}, {}), copied(SourceFile(path_), {}, {}),
      mapped(SourceFile(path_), {}, {});
  copied.CopyFile();
  copied.Load(*sim_);
  mapped.Load(*sim_);
  ASSERT_EQ(truncate(path_.c_str(), 0), 0);
  EXPECT_ERROR(early.Load(*sim_), "has changed since it was opened");
  EXPECT_ERROR(mapped.LoadedFor(Height(5, 3)), "has changed since it was opened");
  EXPECT_NE(copied.LoadedFor(Height(5, 3)), nullptr);
}

TEST_F(ModelFile, IsNotImportedIfItsProgramIsInTheCache) {
  const TemporaryCache cache;
  const auto board = OpenDevice("sim:broken=none");
  const auto imports = [&](int height, uint64_t seed) {
    Model model(SourceFile(path_), {.input_shapes = Height(height, 3)}, {.reuse_memory = true}, {},
                board.get());
    const bool imported = model.graph() != nullptr;
    model.CopyFile();
    model.Load(*board);
    for (const int rows : {height, 9}) {
      const Graph graph =
          SyntheticNetwork(seed, DataType::kUint8, {1, rows, 4, 3}, 7).Convolve({}).graph();
      const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
      EXPECT_EQ(Session(model.LoadedFor(Height(rows, 3))).Run(inputs),
                Session(*sim_, Compile(graph)).Run(inputs));
    }
    return imported;
  };
  EXPECT_THAT((std::array{imports(4, 1), imports(4, 1), imports(5, 1), imports(5, 1)}),
              testing::ElementsAre(true, false, true, false));
  Write(2);
  EXPECT_TRUE(imports(4, 2));
}

TEST_F(ModelFile, MayBeReplacedByARename) {
  Model model(SourceFile(path_), {}, {});
  model.Load(*sim_);
  WriteFile(path_, Bytes(3));
  const Graph taller = SyntheticNetwork(1, DataType::kUint8, {1, 5, 4, 3}, 7).Convolve({}).graph();
  const std::vector<Bytes> inputs = NoiseInputs(taller, 1);
  EXPECT_EQ(Session(model.LoadedFor(Height(5, 3))).Run(inputs),
            Session(*sim_, Compile(taller)).Run(inputs));
}

}  // namespace
}  // namespace rocket
