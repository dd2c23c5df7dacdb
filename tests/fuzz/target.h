// What the fuzzer and the mutation test share: valid messages, a way to bend them, and code that
// must survive the result.
#pragma once

#include <google/protobuf/message.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/math/random.h"

namespace loopwise {

using google::protobuf::Message;

struct Target {
  std::vector<std::shared_ptr<Message>> seeds;
  // Returns whether the input was accepted, and aborts if a promise is broken.
  std::function<bool(const Message&)> run;
};

Target RequestsTarget();
Target SnapshotTarget();
Target SpecTarget();

// Changes one field, at any depth, to a value that is likely to be awkward.
void Mutate(Message& message, Random& random);

// `text` must be valid.
void ParseText(const std::string& text, Message& message);

}  // namespace loopwise
