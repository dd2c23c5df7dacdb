// One step in the journal: when it came (8 bytes, µs since 1970), the length of its request
// (4 bytes), the StepRequest without session and writer, and the StepResponse as it was sent.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "loopwise/v1/sessions.pb.h"

namespace loopwise {

struct StepRecord {
  static constexpr size_t kPrefix = 12;

  int64_t time_us = 0;
  std::string_view request;
  std::string_view response;

  // Starts `record` afresh; the caller appends the response.
  static void Begin(int64_t time_us, const v1::StepRequest& request, std::string& record) {
    record.resize(kPrefix);
    request.AppendToString(&record);
    const auto length = static_cast<uint32_t>(record.size() - kPrefix);
    std::memcpy(record.data(), &time_us, sizeof(time_us));
    std::memcpy(record.data() + sizeof(time_us), &length, sizeof(length));
  }

  static std::optional<StepRecord> Split(std::string_view record) {
    if (record.size() < kPrefix) return std::nullopt;
    StepRecord parts;
    uint32_t length = 0;
    std::memcpy(&parts.time_us, record.data(), sizeof(time_us));
    std::memcpy(&length, record.data() + sizeof(time_us), sizeof(length));
    if (length > record.size() - kPrefix) return std::nullopt;
    parts.request = record.substr(kPrefix, length);
    parts.response = record.substr(kPrefix + length);
    return parts;
  }

  bool Parse(v1::StepRequest& request_out, v1::StepResponse& response_out) const {
    return request_out.ParseFromArray(request.data(), static_cast<int>(request.size())) &&
           response_out.ParseFromArray(response.data(), static_cast<int>(response.size()));
  }
};

}  // namespace loopwise
