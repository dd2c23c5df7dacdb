// The limits of benchmark jobs. A request past one is refused, with its name and value.
#pragma once

#include <cstddef>
#include <cstdint>

namespace loopwise::jobs {

// Of one spec.
inline constexpr size_t kMaxSpecBytes = size_t{32} << 20;
inline constexpr size_t kMaxLabelBytes = 128;
inline constexpr int kMaxPlants = 256;
inline constexpr int kMaxSignals = 64;  // disturbances, and references
inline constexpr int kMaxContenders = 256;
inline constexpr int kMaxSweptValues = 4096;
inline constexpr int kMaxLengths = 32;
inline constexpr int kMaxCells = 20'000;  // plants × disturbances × references × lengths
inline constexpr uint64_t kMaxRuns = 100'000'000;
// Checking a spec builds each controller for each plant. A plant or a build counts as the cube of
// its size, or of 32 if that is more: 2,048 small ones, or 32 of the largest.
inline constexpr double kMaxCheckWork = 1 << 26;

// Of one run.
inline constexpr int kMaxSteps = 10'000'000;
inline constexpr int kMaxPlantSize = 128;  // states, inputs and outputs, each
inline constexpr int kMaxExosystemSize = 64;
inline constexpr double kMaxValue = 1e12;  // the size of any number in a plant or a signal
inline constexpr int kMaxCostChanges = 10'000;
inline constexpr int kMaxCostValues = 1 << 18;  // in the weights of all those changes together
inline constexpr int kMaxPolicyFeatures = 512;  // policy_memory × (states + outputs)
inline constexpr int kMaxCurvePoints = 1024;
inline constexpr size_t kMaxRunBytes = size_t{512} << 20;

// Of a plant's equations.
inline constexpr size_t kMaxExpressionBytes = 10'000;
inline constexpr size_t kMaxEquationBytes = 32'000;  // all its expressions together
inline constexpr int kMaxParameters = 256;
inline constexpr int kMaxStepOperations = 1'000'000;  // their operations × substeps

// Of the server.
inline constexpr uint64_t kMaxJobRuns = 10'000'000;
inline constexpr int kMaxUnfinishedJobs = 1000;
inline constexpr size_t kMaxRunningJobs = 32;  // each holds its plan in memory; the rest are queued
inline constexpr int kMaxJobs = 10'000;
inline constexpr int kMaxTrajectories = 64;  // being sent at once
// The runs under way share this much memory. So do the trajectories being sent, and so do the
// simulations that clients step.
inline constexpr size_t kMaxWorkingBytes = size_t{1} << 30;

// What a streamed response aims for.
inline constexpr size_t kChunkBytes = size_t{1} << 20;

}  // namespace loopwise::jobs
