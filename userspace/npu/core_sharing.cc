// SPDX-License-Identifier: MIT
// Shares one frame's work between two cores. They work in turns, after each of which they join:
// each waits until the other has ended. A join costs as much as a small layer, so a turn holds as
// many nodes as it can without either core reading what the other writes in it.
#include <algorithm>
#include <cmath>
#include <utility>

#include "userspace/npu/compilation.h"

namespace rocket::npu {
namespace {

// This keeps the time of the search linear in the size of the network.
constexpr size_t kMostNodesInTurn = 24;

// A node that has tasks, with what it costs under each Cut.
struct Work {
  size_t event;
  const Node* node;
  std::array<std::optional<Effort>, 3> efforts;

  const std::optional<Effort>& effort(Cut cut) const { return efforts[static_cast<int>(cut)]; }
};

// What the two cores do in one turn.
struct Turn {
  std::vector<std::pair<const Work*, Share>> shares;
  std::array<double, 2> times{};
  cost::Traffic traffic;

  double longest() const { return std::max(times[0], times[1]); }

  void Add(const Work& work, Share share) {
    const Effort& effort = work.effort(share.cut).value();
    times[share.core] += effort.times[0];
    times[1] += effort.times[1];
    traffic += effort.traffic;
    shares.emplace_back(&work, share);
  }
};

// Nodes of one turn that depend on one another. They all run on one core, or are all cut by rows.
struct Strand {
  std::vector<const Work*> works;
  bool by_rows = true;  // If cut by rows, each core would read only what it has written itself.
  double time = 0;
};

class CoreSharer {
 public:
  explicit CoreSharer(Compilation& compilation) : compilation_(compilation) {}

  void Run() {
    std::vector<Work> stretch;
    for (size_t event = 0; event < compilation_.events.size(); ++event) {
      const auto* const* node = std::get_if<const Node*>(&compilation_.events[event]);
      if (node == nullptr || (*node)->starts_on_host() ||
          (*node)->tasks() > chip_.max_job_tasks / 2) {
        Plan(std::exchange(stretch, {}));
      } else if ((*node)->npu) {
        stretch.push_back(WorkOf(event, **node));
      }
    }
    Plan(stretch);
  }

 private:
  Work WorkOf(size_t event, const Node& node) const {
    Work work{event, &node};
    for (const Cut cut : {Cut::kNone, Cut::kRows, Cut::kChannels})
      work.efforts[static_cast<int>(cut)] = node.npu->EffortOf(cut);
    if (work.efforts[0]) return work;
    // The other operators take about as long as their bytes do.
    cost::Traffic traffic{.written_bytes = int64_t(partition_.tensors[node.output()].bytes())};
    for (const TensorId id : node.inputs) traffic.read_bytes += partition_.tensors[id].bytes();
    work.efforts[0] = {{cost::TaskTime(chip_, traffic), 0}, traffic};
    return work;
  }

  bool Overlap(TensorId one, TensorId other) const {
    const auto [owner, group] = partition_.Locate(one);
    const auto [other_owner, other_group] = partition_.Locate(other);
    return owner == other_owner && group < other_group + Groups(partition_.tensors[other]) &&
           other_group < group + Groups(partition_.tensors[one]);
  }

  // Adds `work` to the strands, and unites those whose results it reads.
  void Extend(std::vector<Strand>& strands, const Work& work) const {
    const std::optional<Effort>& rows = work.effort(Cut::kRows);
    Strand own{{&work}, rows.has_value(), work.effort(Cut::kNone).value().times[0]};
    std::erase_if(strands, [&](const Strand& strand) {
      bool reads = false;
      for (const Work* earlier : strand.works) {
        for (size_t i = 0; i < work.node->inputs.size(); ++i) {
          if (!Overlap(work.node->inputs[i], earlier->node->output())) continue;
          reads = true;
          own.by_rows = own.by_rows && strand.by_rows && rows->output_seam &&
                        (i == 0 ? rows->input_seam : rows->output_seam).value_or(-1) ==
                            earlier->effort(Cut::kRows).value().output_seam;
        }
      }
      if (!reads) return false;
      own.works.insert(own.works.end(), strand.works.begin(), strand.works.end());
      own.time += strand.time;
      return true;
    });
    strands.insert(std::ranges::upper_bound(strands, own.time, std::greater(), &Strand::time), own);
  }

  // Takes the strands from the longest on, and gives each the place that leaves the turn shortest.
  // The first `whole` of them are not cut, which is better where others can balance them.
  static Turn Deal(const std::vector<Strand>& strands, size_t whole) {
    Turn turn;
    for (const Strand& strand : strands) {
      std::vector<Share> choices{{.core = 0}, {.core = 1}};
      if (std::cmp_greater_equal(&strand - strands.data(), whole)) {
        if (strand.by_rows) choices.push_back({.cut = Cut::kRows});
        if (strand.works.size() == 1 && strand.works[0]->effort(Cut::kChannels))
          choices.push_back({.cut = Cut::kChannels});
      }
      const Share best = std::ranges::min(choices, {}, [&](Share share) {
        Turn tried{.times = turn.times};
        for (const Work* work : strand.works) tried.Add(*work, share);
        return tried.longest();
      });
      for (const Work* work : strand.works) turn.Add(*work, best);
    }
    return turn;
  }

  double TimeOf(const Turn& turn) const {
    return std::max(turn.longest(), cost::MemoryTime(chip_, turn.traffic, 2));
  }

  // Finds the quickest sequence of turns for nodes between which the host does nothing.
  void Plan(const std::vector<Work>& works) {
    struct Way {
      double time = HUGE_VAL;
      size_t from = 0;  // Its last turn starts at this node.
      bool after_pair = false;
      Turn turn;
    };
    // For each count of nodes, these are the best ways that end on one core, and on two.
    std::vector<std::array<Way, 2>> ways(works.size() + 1);
    ways[0][0].time = 0;
    const double join = cost::kHandOver + chip_.rates.start_time;
    for (size_t first = 0; first < works.size(); ++first) {
      const double single = ways[first][0].time, paired = ways[first][1].time;
      ways[first + 1][0] = {
          std::min(single, paired + join) + works[first].effort(Cut::kNone).value().times[0], first,
          paired + join < single};
      const double start = first == 0 ? 0 : std::min(single, paired) + join;
      std::vector<Strand> strands;
      for (size_t last = first; last < std::min(first + kMostNodesInTurn, works.size()); ++last) {
        Extend(strands, works[last]);
        for (const size_t whole : {0, 2}) {
          Turn turn = Deal(strands, whole);
          const double time = start + TimeOf(turn);
          if (turn.times[1] > 0 && time < ways[last + 1][1].time)
            ways[last + 1][1] = {time, first, paired < single, std::move(turn)};
        }
      }
    }
    bool pair = ways.back()[1].time < ways.back()[0].time;
    for (size_t end = works.size(); end > 0;) {
      const Way& way = ways[end][pair];
      for (auto [work, share] : way.turn.shares) {
        share.turn = works[way.from].event;
        compilation_.shares[work->node] = share;
      }
      end = way.from;
      pair = way.after_pair;
    }
  }

  Compilation& compilation_;
  const Partition& partition_ = compilation_.partition;
  const hw::Chip& chip_ = *compilation_.options.target.chip;
};

}  // namespace

void ShareCores(Compilation& compilation) {
  if (compilation.options.cores == Cores::kLayers && compilation.options.target.chip->cores > 1)
    CoreSharer(compilation).Run();
}

}  // namespace rocket::npu
