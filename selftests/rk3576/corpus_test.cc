// SPDX-License-Identifier: MIT
// The probes' own tasks, against those of a generator that boards have run.
#include <set>

#include "selftests/probes/dpu_tasks.h"
#include "userspace/base/testing.h"
#include "userspace/hw/rk3576/command.h"
#include "userspace/lab/replay/job_folder.h"
#include "userspace/program/task_fields.h"

namespace rocket::selftest {
namespace {

namespace dpu = hw::rk3576::dpu;
namespace rdma = hw::rk3576::dpu_rdma;

class ProbeTasks : public CorpusTest {
 protected:
  void ExpectEqualBut(const Program& ours, const std::string& job,
                      const std::set<const hw::Field*>& free) const {
    const std::string file = JobFileOf(Path("jobs/" + job));
    const TaskFields theirs = DecodeTasks(ToProgram(LoadJobFolder(file, ReadJson(file))))[0];
    const TaskFields task = DecodeTasks(ours)[0];
    ASSERT_EQ(task.blocks(), theirs.blocks());
    EXPECT_EQ(task.table_entries().size(), theirs.table_entries().size());
    for (const hw::Register& reg : hw::rk3576::kRegisters.all) {
      for (const hw::Field* field : reg.fields) {
        if (field->encoding == hw::Encoding::kAddress || free.contains(field)) continue;
        EXPECT_EQ(task[*field], theirs[*field]) << field->name;
      }
    }
  }
};

TEST_F(ProbeTasks, TheTableLoadDiffersOnlyInItsEntries) {
  ExpectEqualBut(RampThroughTable([](int x) { return x; }, true).program, "lut/elu_c32_8x32",
                 {&dpu::kLutEntry});
}

TEST_F(ProbeTasks, TheAddDiffersOnlyInItsSizesAndGains) {
  ExpectEqualBut(AddOfRamps(0).program, "elementwise/one_operand_c48_16x16",
                 {&dpu::kWidth, &dpu::kWriterWidth, &rdma::kWidth, &dpu::kHeight,
                  &dpu::kWriterHeight, &rdma::kHeight, &dpu::kChannels, &dpu::kWriterChannels,
                  &rdma::kChannels, &dpu::kGroupStride, &rdma::kEwGroupStride, &dpu::kEwOffset,
                  &dpu::kEwScale, &dpu::kOutputShift, &dpu::kOutputOffset});
}

}  // namespace
}  // namespace rocket::selftest
