// The interface of a control law. Nothing calls one but the guard (loop.h).
//
// A step has two parts: Act, which the plant waits for, and Learn, which may run while the plant
// moves. Only a design allocates, and a controller's header says when it makes one. Actions depend
// on the settings, the seed and the inputs, never on time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "core/archive.h"
#include "core/control/problem.h"
#include "core/math/matrix.h"

namespace loopwise {

// The values are those of loopwise.v1.Phase, and are stored.
enum class Phase : uint8_t {
  kIdentifying = 1,  // learning the plant; no model is in charge yet
  kControlling = 2,
  kShadow = 3,    // learning while another controller acts
  kFrozen = 4,    // controlling, with learning and probing stopped
  kHolding = 5,   // repeating the last action, for want of a usable reading
  kFallback = 6,  // sending the safe action
};

// Bit n stands for value n of loopwise.v1.Flag. The values are stored.
enum Flag : uint32_t {        // NOLINT(performance-enum-size)
  kClipped = 1U << 1,         // an input limit binds
  kRateLimited = 1U << 2,     // du_max binds
  kProbing = 1U << 3,         // the action includes a probe
  kFallback = 1U << 4,        // the action is the fallback, or on its way there under du_max
  kBadReading = 1U << 5,      // y was not used: not finite, absurd, an outlier or stuck
  kOutlier = 1U << 6,         // with kBadReading: a jump that the plant's past does not explain
  kStuck = 1U << 7,           // the sensor has stopped moving; alone while control is retried
  kOutOfBounds = 1U << 8,     // y has left y_min…y_max, and the user has not resumed
  kBadReference = 1U << 9,    // r was not usable, so the last good one stands
  kCannotControl = 1U << 10,  // the controller has no law that it can trust
  kUnsaved = 1U << 11,        // set by the server: the step is not on disk
  kGap = 1U << 12,            // set by the server: earlier steps were lost
  kBadForecast = 1U << 13,    // d, a band or a price was absent or not usable, now or further on
  kOutOfBand = 1U << 14,      // no plan can keep the band, so this one leaves it least
  kRounded = 1U << 15,        // `allowed`, a dwell or du_min changed the controller's action
};

// What a step was, besides its action.
struct Verdict {
  Phase phase = Phase::kControlling;
  uint32_t flags = 0;
  // For people, when something is amiss or the mode has changed; a string literal. Each change of
  // it or of the phase is an event in the history.
  const char* reason = nullptr;
};

// Where an input stands under `allowed`, its dwells and du_min.
struct InputState {
  int piece = 0;       // its index in Problem::allowed; 0 if the input has no pieces
  int dwell_left = 0;  // how many actions, from this one on, must stay in that piece
  // The last action sent. An action strictly between sent − du_min and sent + du_min becomes it.
  double sent = 0;
};

// One step as a controller sees it. Every value is finite, but for the bounds and the band. An
// output with a period is unwrapped, and its reference and band are on the nearest turn.
struct Observation {
  Values y;
  Values r;
  Values preview;  // the references after r, a row per step; may be empty
  // The input over the step before: what the user says was applied, else the action sent (u0 at
  // the start). It may differ from what the controller asked for.
  Values previous_u;
  // The box that the input limits, the rate limit and any dwell leave for this action. Its edges
  // are allowed values.
  Values low, high;
  // Whether y follows the last observation's y by one step, under previous_u. If not, nothing may
  // be learned from that pair.
  bool continues = false;
  // With !continues: the plant was reset (or this is the first step), rather than unseen a while.
  bool new_episode = false;
  // With !continues and !new_episode: how many steps passed unobserved, if known; else 0.
  int missed = 0;
  bool applied_known = false;  // previous_u is the user's word

  // Tables with a row per step from this one on, whose last row holds. They may differ in length.
  Values d;  // at least one row, if there are disturbances and the controller takes them
  Values y_low, y_high, price;  // each is empty where the problem's own values hold
  // If not, d is one row with each channel's last good value (0 if it has had none), and nothing
  // may be learned from it.
  bool d_trusted = true;
  bool has_reference = true;  // if not, no r was ever given, there is a band, and r repeats y
  // Empty, or per output: whether it has no usable reading now. y then has its last good value,
  // which is of this episode.
  std::span<const bool> missing;
  std::span<const InputState> inputs;  // empty if no input has `allowed` or du_min
};

// What a controller can honour, besides a reference and the limits.
struct Capabilities {
  bool bands_and_prices = false;  // else they are refused
  bool disturbances = false;      // else d is only recorded
  bool direction = false;         // else it is refused
  bool missing_readings = false;  // else the guard holds the action while any reading is missing
};

// The readings and actions that a controller expects, a row per step. Row 0 is the next step.
struct Prediction {
  Matrix y, u;
};

// What a controller knows. The model is x′ = Ax + Bu + Ed + offset, y = Cx + y_offset, and the
// feedback is u = −Kx + …; each part is empty where the controller has none.
struct Description {
  Matrix A, B, C, K, E;
  Vector offset, y_offset;
  Vector fit;  // per output: the share of its step-to-step change that the model predicts
  std::map<std::string, Matrix> matrices;  // further parts of the law, by name
  std::map<std::string, double> figures;
  bool ready = false;   // it has a model or a law that is fit to be in charge
  std::string verdict;  // why the data do or do not prove a model, in a sentence; it may be empty
};

// What may change while a loop runs, as the controller needs to hear it.
struct Mode {
  bool frozen = false;  // neither learn nor probe
  bool shadow = false;  // learn, while another controller acts
};

class Controller {
 public:
  Controller() = default;
  Controller& operator=(const Controller&) = delete;
  virtual ~Controller() = default;

  // Before any step: the controller that the same settings would give with `seed`, made without
  // repeating this one's design or fit. Null if it has to be built. Threads may call it at once.
  virtual std::unique_ptr<Controller> Twin(uint64_t /*seed*/) const { return nullptr; }

  // Writes the action. The guard clips it to the box and flags that; a controller that plans
  // within the box lands on its edge, which is flagged alike. With Phase::kFallback the guard
  // ignores `u` and sends the fallback.
  virtual Verdict Act(const Observation& observation, MutableValues u) = 0;
  // Runs once after each Act, before any other call. The observation's spans are gone by then.
  virtual void Learn() {}

  // Takes a new cost, limits, band, band_cost, price or mode; the rest of the problem never
  // changes. On an error nothing has changed. It may allocate.
  virtual absl::Status Update(const Problem& problem, const Mode& mode) = 0;
  // The mode that the controller's own options start it in.
  virtual Mode InitialMode() const { return {}; }

  // It never changes.
  virtual Capabilities Honours() const { return {}; }

  virtual Description Describe() const = 0;
  // After Learn: what it now expects. It is empty if the controller makes no plan. It may allocate.
  virtual Prediction Plan() const { return {}; }
  // Everything that later actions depend on, in durable and exact sections (archive.h). It is read
  // into a controller that was built from the same options (less any logged data), and then given
  // the same problem and mode by Update.
  virtual void Archive(StateArchive& archive) = 0;
  // The most memory that this controller will hold, roughly.
  virtual size_t Bytes() const = 0;

 protected:
  Controller(const Controller&) = default;
};

}  // namespace loopwise
