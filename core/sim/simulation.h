// The plant's side of 1 or kLanes runs: it steps them side by side, starts their episodes, scores
// them, and ends those that diverge. Whoever owns it supplies the actions.
//
// Steps are taken in blocks. Each row of a block is Read, given its action, and Advanced; then the
// block is Reviewed, and Next begins another. No result depends on the lengths of the blocks.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/sim/plant_block.h"
#include "core/sim/scenario.h"
#include "core/sim/score.h"
#include "core/sim/scorer.h"

namespace loopwise::sim {

enum class Ending : uint8_t {
  kFinished,
  kDiverged,  // a state passed the scenario's bound, or the cost overflowed
  kRefused,   // the controller refused its settings or a change of cost, or it gave up
};

struct Outcome {
  Ending ending = Ending::kFinished;
  int steps = 0;          // taken before it ended
  Score score;            // infinite unless it finished
  double peak_state = 0;  // likewise
  int terminations = 0;   // the episodes that a condition ended
  std::string message;    // the refusal, or what the loop said was amiss at its last step
};

// How the last step left an episode. The values are those of loopwise.v1.StepEnding.
enum class EpisodeEnd : uint8_t {
  kNone,
  kTerminated,  // by the plant's condition
  kTruncated,   // by its length
};

class Simulation {
 public:
  // The runs are the draw's first `runs` lanes. Both arguments outlive the simulation.
  Simulation(const Scenario& scenario, const Draw& draw, int runs);

  // The step of the block's row 0.
  int first() const { return first_; }
  PlantBlock& block() { return block_; }
  // Of the block's steps, once they are reviewed.
  Rows costs() const { return costs_.From(0); }

  // Works out the row's outputs and readings.
  void Read(int row);
  // Works out the next row's state. Where an episode ends, that is the start of the next one.
  void Advance(int row);
  EpisodeEnd episode_end(int lane) const { return episodes_[lane].end; }
  // The readings with which those episodes ended.
  const double* final_readings() const { return final_readings_[0]; }

  // Scores the block's first `count` steps, and ends the runs that diverged within them.
  void Review(int count);
  void Next(int count);

  // Whether every state of a lane is within the scenario's bound.
  bool Bounded(int lane, int row) const;
  bool Running(int lane) const { return outcomes_[lane].ending == Ending::kFinished; }
  bool AnyRunning() const { return running_ > 0; }
  int StepsTaken(int lane) const { return outcomes_[lane].steps; }
  void End(int lane, Ending ending, int steps, std::string message = "");
  // Once the last block is done, or no run is left.
  std::vector<Outcome> Finish();

 private:
  struct Episode {
    int number = 0;
    int steps = 0;
    EpisodeEnd end = EpisodeEnd::kNone;
  };

  // The draw's row for a row of the block. After the last step, the last step's signals stand.
  int DrawRow(int row) const { return std::min(first_ + row, scenario_.steps - 1); }
  void Observe(int row);
  // The input that reaches the plant in this row.
  const double* Arriving(int row);
  void TurnEpisodes(int row);
  void RefuseCrossedBands(int count);

  const Scenario& scenario_;
  const Plant& plant_;
  const Draw& draw_;
  int lanes_;
  bool episodic_;
  int first_ = 0;
  PlantBlock block_;
  std::optional<EquationStepper> stepper_;
  std::array<Episode, kLanes> episodes_;
  Series arriving_, final_readings_;  // a row each
  Series costs_;
  Scorer scorer_;
  Sums::PerLane peak_{};
  std::vector<Outcome> outcomes_;
  int running_;
};

}  // namespace loopwise::sim
