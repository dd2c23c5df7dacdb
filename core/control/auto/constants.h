// The constants of `auto`. Inputs are in probes, and a score is −2 log evidence.
//
// Where no argument fixes a value, it was chosen on the plants that docs/auto.md names as tuned on.
#pragma once

#include <array>

namespace loopwise::adaptive {

// ---- Counts and means

// Counts of steps stop here, far above any wait.
inline constexpr int kMostCount = 1048576;
// The gains of running means over the last few steps, and over the last few tens.
inline constexpr double kRecentShare = 0.3;
inline constexpr double kUsualShare = 0.03;
// Rows after which an estimate of the noise is good to about a quarter.
inline constexpr int kSettledRows = 30;

// ---- The record

// Twelve pages hold a transient at each of several operating points, in 40 KiB for one loop.
inline constexpr int kPageRows = 128;
inline constexpr int kPages = 12;
// These are never dropped, so the present is always described.
inline constexpr int kNewestPages = 3;
// A shorter gap is bridged by a straight line; a longer one restarts the filters.
inline constexpr int kLongestBridge = 10;
// The rows after a restart in which the filters may still be far from the plant's state.
inline constexpr int kWarmUpRows = 16;

// ---- Slow sensors

// A sensor's period is judged on at least two gaps between changes of its reading. A tenth of them
// may be shorter, since a report can come early. A longer period than this is a stuck sensor's.
inline constexpr int kLeastReportGaps = 2;
inline constexpr double kEarlyReports = 0.1;
inline constexpr int kLongestPeriod = 64;
// Reports show a resonance and a lag at most. Further lags would invent motion between them.
inline constexpr int kSlowSensorOrder = 3;

// ---- Structures

// The most delay that is searched for beyond the declared one, and the most by which the inputs'
// delays may together exceed the shortest. Each step of the latter is a state of the law.
inline constexpr int kHiddenDelay = 64;
// Each pole about doubles the filters' memory.
inline constexpr std::array kPoles = {0.0, 0.4, 0.65, 0.8, 0.9, 0.95, 0.98};
struct LoadKind {
  double drift;  // the steady gain of the Kalman filter on a load that wanders
  bool jumps;
};
// A load that never jumps is a kind of its own: on a noisy plant, false jumps discard good rows.
inline constexpr std::array<LoadKind, 6> kLoads = {
    {{0, false}, {0, true}, {0.03, true}, {0.2, true}, {0.6, true}, {0.97, true}}};
// The variance by which a load that jumps may differ after a reset, over that of the noise.
inline constexpr double kResetJump = 10;
// Each level of locality multiplies the variance of the bend by this. The top one is a bend a
// million times the noise.
inline constexpr double kLocalityStep = 20;
inline constexpr int kMostLocality = 10;
// The model is to hold halfway to the reference, since its law must work all the way there.
inline constexpr double kTowardsReference = 0.5;
// The bend is a new one after the plant has moved by about half its distance from that point.
inline constexpr double kBendTurnover = 3;
// An input's move soon moves the readings, so it counts as this share of a move of theirs.
inline constexpr double kInputMotion = 0.1;
// These nearest rows have no bend. Otherwise it could pass for the noise.
inline constexpr int kNearestRowsPerChannel = 10;
// With fewer rows there is not yet a model to be local about.
inline constexpr int kLocalRowsPerChannel = 3;

// ---- The fit

// Three rows after the one that sets the load fix a pole and a gain, with one to spare.
inline constexpr int kFirstRows = 4;
// Added to the normal equations' diagonal, as a share of it, to keep them definite under rounding.
inline constexpr double kRounding = 1e-14;
// The least variance of the noise, as a share of a step's: normal equations resolve no less.
inline constexpr double kResolution = 1e-10;
// No model is asked to miss by less than this share of the readings' second differences, in
// squares. Lags that did would gain nothing in control, and could cancel the plant's integrators.
// In episodes they would fit its nonlinearity, and mislead after each reset, when the filters start
// from rest.
inline constexpr double kLeastMisfit = 1e-05;
inline constexpr double kEpisodeMisfit = 1e-3;
// No output's share of unexplained steps counts as less than this times the worst output's.
inline constexpr double kLeastMisfitShare = 0.0001;
// The priors start with each lag this much more precise than the one before, and with a probe's
// effect at ten times the noise.
inline constexpr double kLagShrinkage = 10;
inline constexpr double kInputPrecision = 0.01;
// MacKay's update settles in a few rounds. One round changes a precision by at most this factor.
inline constexpr int kEvidenceRounds = 5;
inline constexpr double kPrecisionStep = 100;
// A later lag needs this many times the evidence that would just keep it.
inline constexpr double kLagPenalty = 2;
// A precision of this many times the rows rules a lag out.
inline constexpr double kRuledOut = 1e3;
// The first lag of the readings may always have coefficients of about a half; none may exceed 30.
inline constexpr double kFirstLagPrecision = 4;
inline constexpr double kLeastPrecision = 1e-3;
// The standard errors by which an input's effect must stand out. Each redesign is a new test, so
// it takes more than a single test would. With many outputs, the sum of their squares must.
inline constexpr double kProof = 4;
inline constexpr double kProofOutputsPower = 0.4;
// A row after a restart that misses by this many deviations is weighed down, in this many rounds.
inline constexpr double kWildMiss = 5;
inline constexpr int kDiscountRounds = 3;

// ---- The search

// What each feature, and each step up in pole, load or locality, must gain in score.
inline constexpr double kFeatureHandicap = 0.5;
inline constexpr double kStructureHandicap = 2;
// A hidden delay is the best of 64, so it must gain 2 log 64.
inline constexpr double kDelayHandicap = 8;
// One that no answer of the input has shown is as good as ruled out.
inline constexpr double kUnshownDelayHandicap = 1000;
// A redesign may raise the order by this much: enough for a resonance and a lag.
inline constexpr int kOrderStep = 3;
// The scan for a delay looks at no more channels, which bounds its work.
inline constexpr int kScannedChannels = 3;
// A log is searched from each pole, and then for five more rounds.
inline constexpr int kLogRounds = 12;
// Rows are dropped only at these odds for each output: a false alarm loses all that was learned.
inline constexpr double kChangeOdds = 30;
// Each new row must also be a surprise to the old rows, which is half of kSurprise² in log odds. A
// slow sensor or a bend in the plant earns less than that.
inline constexpr double kChangeOddsPerRow = 8;
// The first rows of a surprise may hold a jump of the load, so that test leaves them out, and lets
// the load be of at least this kind.
inline constexpr int kChangeRows = 2;
inline constexpr int kLoadWhileInDoubt = 3;
// Inputs that move on under this share of the steps on which the readings do are not feedback.
inline constexpr double kOpenLoopShare = 0.1;

// ---- The estimator

// Each load observer is about three times as fast as the one before.
inline constexpr std::array kObserverGains = {0.0, 0.02, 0.06, 0.2, 0.5, 0.9};
// Log odds against a switch to a faster observer: a jump in some thousands of steps. While the
// reading moves by more than kMovingStep deviations, a model's error is far likelier than that.
inline constexpr double kJumpOdds = 8;
inline constexpr double kMovingJumpOdds = 2;
inline constexpr double kMovingStep = 5;
// And against a switch to a slower one, and against each step under any but the slowest.
inline constexpr double kSettlingOdds = 2;
inline constexpr double kFastObserverHandicap = 0.01;
// The degrees of freedom of the noise. Its tails are heavy enough for an odd reading.
inline constexpr double kNoiseFreedom = 8;
// A new estimator observes this many rows, after filtering this many of its time constants.
inline constexpr int kObservedRows = 60;
inline constexpr int kFilterMemory = 12;

// ---- Innovations, in deviations of the noise

// Plain noise gives a surprise once in 15,000 steps, and an outlier never.
inline constexpr double kSurprise = 4;
inline constexpr double kOutlierMiss = 8;
// A surprise has passed after this many quiet rows, and is examined anyway after this many.
inline constexpr int kCalmRows = 12;
inline constexpr int kLongSurprise = 64;
// A model is skilled or misleading if its squared misses differ from a naive guess's by this
// factor.
inline constexpr double kSkill = 2;
// The inputs contradict a model if they explain this share of what it missed over some ten rows,
// with |κ − 1| over kWrongGain. A load that control cancels gives 1, and one that control has yet
// to answer gives κ far below zero.
inline constexpr double kBlamedShare = 0.8;
inline constexpr double kContradictionFading = 0.1;
inline constexpr double kWrongGain = 1.3;
inline constexpr double kMostWrongGain = 6;
// A sensor that repeats under this share of its readings has noise, so a repeat means something.
inline constexpr double kRareRepeats = 0.25;
// A sensor's usual gap is a mean over its last ten reports or so.
inline constexpr double kGapShare = 0.1;

// ---- The design

// Charges for the model's uncertainty, as multiples of the error that it is expected to add.
inline constexpr std::array kCautions = {0.0, 1.0, 4.0, 16.0, 256.0};
// Horizons are powers of two. The plain law has 64 steps; the longest has 256.
inline constexpr int kPlainDoublings = 6;
inline constexpr int kMostDoublings = 8;
// Each step away from the plain law must gain this much in log cost.
inline constexpr double kTuningHandicap = 0.01;
// Laws are tried over up to four times the rows, and at least 32 steps. Over fewer, it looks cheap
// to let an unstable plant go, or to run along an inverse response.
inline constexpr double kTrialRows = 4;
inline constexpr int kLeastTrialDoublings = 5;
// Each draw costs as much as a design. The first pair also shows what ignorance costs.
inline constexpr int kDrawPairs = 2;
// A law is reliable if no draw costs this many times what the mean model does.
inline constexpr double kReliableLoss = 3;
// The cost that stands in for an overflow.
inline constexpr double kHopelessCost = 1e250;
// The least cost of a move, as a share of that of a usual step of the readings.
inline constexpr double kLeastMoveCost = 1e-9;
// With no weights, a move of one probe costs as much as the squared error that it makes in 8 steps,
// plus that of ten times the noise, and of half the spread of the episodes' starts.
inline constexpr int kOwnWeightSteps = 8;
inline constexpr double kOwnWeightNoise = 100;
inline constexpr double kOwnWeightStarts = 0.25;
// From step 32 to step 64, three integrators in a row grow by this much a step.
inline constexpr double kChainGrowth = 1.07;
// The steps after which a step response shows the sign of an input's lasting effect.
inline constexpr int kLastingSteps = 128;

// ---- Probing

// The dither may cost this share of what ignorance does, once that is over this share of the cost.
// It is measured against no more than a few times the noise's cost, which is all that it can lower.
inline constexpr double kProbeBudget = 0.2;
inline constexpr double kLeastIgnorance = 0.02;
inline constexpr double kMostBudgetBase = 3;
// A dither that moves the readings by this many deviations at once teaches all that there is to
// learn.
inline constexpr double kMostDitherEffect = 3;
// Limited inputs will be asked for moves of many probes. So they keep up to half a probe, fading
// until the evidence is ten times the proof, for this many rows per channel.
inline constexpr double kEarlyDither = 0.5;
inline constexpr double kWantedEvidence = 10;
inline constexpr int kEarlyRows = 50;
// After this many rows per channel, the most dither falls with the root of the rows; at a tenth of
// a probe it ends.
inline constexpr double kDitherRows = 20;
inline constexpr double kLastDitherRows = 2000;
// Pulses lengthen with the rows per channel, so that slower plants show, up to this many steps.
inline constexpr double kLongestPulse = 100;
// How strongly a pulse's sign avoids correlation with the readings, and with a constant; and how
// long that correlation is remembered.
inline constexpr double kDecorrelation = 0.5;
inline constexpr double kBalance = 1.5;
inline constexpr double kCorrelationMemory = 0.98;
// An unanswered probe doubles in this many steps, up to 40% of a limited input's range.
inline constexpr double kBoostDoubling = 40;
inline constexpr double kMostBoost = 8;
// A probe may also cost this share of the error's growth. Beyond the knee it follows only the root
// of that, or its own effect on an undamped plant would feed it.
inline constexpr double kProbeCostShare = 0.7;
inline constexpr double kBoostKnee = 4;
// While the reference is far off, time costs more than probing does. A limited input's probe may
// then cost this share of the first error, up to this size.
inline constexpr double kDistanceShare = 0.05;
inline constexpr double kDistantBoost = 2.5;
// Or its effect may be this share of the step that a runaway plant takes by itself, in squares.
inline constexpr double kSpeedShare = 0.3;
// Growth and speed count only beyond this many variances of the noise.
inline constexpr double kNoiseAllowance = 4;
// The most that a probe grows by in a step, with limits and without.
inline constexpr double kLimitedBoostRate = 1.2;
inline constexpr double kFreeBoostRate = 3;
// An input with a gap in its allowed values is probed by this share of the widest gap.
inline constexpr double kGapProbe = 0.25;

// ---- The trust region

// Its growth in a step is 1 + evidence × a slope, within bounds. An input with limits is taken to
// drive a real machine; one without has to keep up with a plant that runs away.
inline constexpr double kLeastGrowth = 1.05;
inline constexpr double kLimitedGrowthSlope = 0.5;
inline constexpr double kLimitedGrowth = 1.5;
inline constexpr double kFreeGrowthSlope = 2;
inline constexpr double kFreeGrowth = 10;
// Without limits, an unproven law has as much room again as the probe.
inline constexpr double kFreeRadius = 2;
// Its centre follows the input over some 20 calm steps.
inline constexpr double kCentreGain = 0.05;
// A model misjudges how far a plant will coast into readings that it has never seen, and an
// unstable one may not come back. So the law aims only this share of the way out there, and gets
// there as the rows follow. The first models aim further, since the radius still restrains them.
inline constexpr double kExtrapolation = 0.35;
inline constexpr double kFirstExtrapolation = 0.65;
// Likewise, on a plant that bends it aims this share of the way to a new reference.
inline constexpr double kLocalAim = 0.75;
// With a known direction and no law, the centre moves this far in a step.
inline constexpr double kDirectedMove = 0.5;
// A take-over starts with moves as large as the other controller's recent ones, or this large, and
// is at full pace in some 15 steps.
inline constexpr double kLeastPace = 0.2;
inline constexpr double kPaceFading = 0.9;
inline constexpr double kPaceGrowth = 1.3;

// ---- When to redesign

// After a tenth more rows, which is when the estimates may have moved by a third of their error.
inline constexpr double kRedesignShare = 0.1;
inline constexpr int kLongestInterval = 1024;
// A large plant learns little from one row, so it waits a step for each of this many channels.
inline constexpr int kChannelsPerStep = 12;
// A lasting surprise paces redesigns as though the model were this many times as old as it.
inline constexpr int kSurprisedAgeing = 3;
// Every question is asked while the rows are this few.
inline constexpr int kThoroughRows = 60;
// And with fewer still, before the action: on an unstable plant each step of delay multiplies the
// cost of learning.
inline constexpr int kEagerRows = 30;
// A model is stale once the readings are this share of its range beyond it; a local one, once the
// operating point has moved by this share.
inline constexpr double kBeyondShare = 0.3;
inline constexpr double kStaleDistance = 0.05;
// A redesign is given a step for each 800 values fitted, up to 4 + channels² / 16. At 1,000 steps
// a second that is about as long as it takes.
inline constexpr int kLeadValues = 800;
inline constexpr int kLeastLead = 4;
inline constexpr int kLeadChannels = 16;
// Evidence at which a proof is no longer put down to chance.
inline constexpr double kEstablished = 2;
// Nor is one that predicts well given up for an unreliable one that expects this many times the
// cost.
inline constexpr double kFarCostlier = 5;

// ---- The plan

// The steps of preview that a law uses beyond the delay; past them it has all but settled.
inline constexpr int kLookahead = 48;
// The plan may change its moves once in each span. Near ones are short, since only the first is
// acted on.
inline constexpr std::array kSpans = {1, 1, 2, 3, 5, 8, 12, 16, 24};
// With a band or a price it covers a day of 15-minute steps, and more finely.
inline constexpr int kPlanSteps = 96;
inline constexpr std::array kFineSpans = {1, 1, 1, 1, 1, 1, 1, 1, 2, 2,  2,  2,
                                          3, 3, 3, 3, 5, 5, 6, 6, 8, 10, 12, 14};
// The most unknowns in a plan. Its work grows with their cube.
inline constexpr int kMostPlanned = 72;
// Each constraint gives way by this share of the push on it. Bands give way first.
inline constexpr double kLimitSoftness = 1e-11;
inline constexpr double kBandSoftness = 1e-6;
// A reading that the inputs cannot yet move by this share of what they can in kOwnWeightSteps is
// held to its band only loosely. Their effect that soon is mostly the model's error.
inline constexpr double kLeastAuthority = 0.01;
// The margin inside a band that has a cost, one that has none, and y_min…y_max; in deviations.
inline constexpr double kPricedMargin = 1;
inline constexpr double kHardMargin = 2;
inline constexpr double kTripMargin = 6;
// With no reference, the errors keep this share of their weight: enough to steady the plant.
inline constexpr double kIdleErrorWeight = 1e-3;
// And a move of one probe costs this share of what a probe's worth of input does at its dearest.
inline constexpr double kMoveShareOfPrice = 0.005;
// The steps over which rounding an input to its allowed values is taken to average out.
inline constexpr int kRippleSteps = 128;
// The share of a shortfall in `applied` that is made up in each step.
inline constexpr double kReadBackGain = 0.25;
// An action within this share of a probe of a limit is on it, but for rounding.
inline constexpr double kEdgeRounding = 1e-7;

// ---- The alarm

// What is tolerated: an error of a quarter of the range, ten times the cost of the noise, and an
// upset of one probe, twice over. A poor model overstates what the loop makes of the noise, so that
// is capped.
inline constexpr double kToleratedRange = 0.25;
inline constexpr double kToleratedNoise = 10;
inline constexpr double kToleratedUpset = 2;
inline constexpr double kMostNoiseGain = 1000;
// The alarm takes from 10 to 200 steps, or four falls; twice as long for each 8 steps of delay.
// It ends after 25 steps without blame.
inline constexpr double kAlarmBlame = 30;
inline constexpr double kMostBlamePerStep = 3;
inline constexpr double kLeastBlamePerStep = 0.15;
inline constexpr double kAlarmFalls = 4;
inline constexpr double kAlarmDelay = 8;
inline constexpr double kMostBlame = 40;
// An error under this share of its usual cost is on its way down.
inline constexpr double kRecovering = 0.9;
// A lost plant is probed once the error costs this many upsets, so that the probe hardly adds to
// it.
inline constexpr double kProbedLoss = 100;

// ---- The regimes

// Steps of probing after which it reports still readings, then unanswered ones, and then gives up.
inline constexpr int kSilentSteps = 100;
inline constexpr int kDeafSteps = 250;
inline constexpr int kGiveUpSteps = 700;
// A retreat ends after this many rows that the model predicts.
inline constexpr int kMendedRows = 3;
// Steps of alarm before it withdraws, and the pause that follows. Each doubles with each
// withdrawal, until control has gone well for long.
inline constexpr int kHarmSteps = 20;
inline constexpr int kPause = 50;
inline constexpr int kMostWithdrawals = 6;
// After this many falls with no reliable law, the record is mostly of a plant far from where it
// should be, and leads to more of them. Learning then starts afresh.
inline constexpr int kMostFalls = 2;
// A plant that does not answer is left alone for about as long as it was probed.
inline constexpr int kUnansweredWithdrawals = 4;
inline constexpr int kForgivenSteps = 5000;
// Inputs whose mean is this share of their mean size are pushing one way.
inline constexpr double kSteadyPush = 0.7;
// Falling back is worse if the error doubles, after the steps for which its momentum may last.
inline constexpr double kWorsening = 4;
inline constexpr int kMomentumSteps = 3;

}  // namespace loopwise::adaptive
