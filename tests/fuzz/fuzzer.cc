// libFuzzer's entry points. LOOPWISE_FUZZ names the target: requests, spec or snapshot.
#include <cstdlib>
#include <string_view>

#include "tests/fuzz/target.h"

namespace loopwise {
namespace {

const Target& Chosen() {
  static const Target target = [] {
    const char* variable = std::getenv("LOOPWISE_FUZZ");
    const std::string_view name = variable == nullptr ? "" : variable;
    return name == "spec" ? SpecTarget() : name == "snapshot" ? SnapshotTarget() : RequestsTarget();
  }();
  return target;
}

}  // namespace
}  // namespace loopwise

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned int seed) {
  loopwise::Random random(seed);
  if (random.Next() % 8 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const auto& seeds = loopwise::Chosen().seeds;
  const std::unique_ptr<loopwise::Message> message(seeds.front()->New());
  if (size < 16 || random.Next() % 16 == 0 ||
      !message->ParseFromArray(data, static_cast<int>(size))) {
    message->CopyFrom(*seeds[random.Next() % seeds.size()]);
  }
  loopwise::Mutate(*message, random);
  if (!message->SerializeToArray(data, static_cast<int>(max_size))) return size;
  return message->ByteSizeLong();
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::unique_ptr<loopwise::Message> message(loopwise::Chosen().seeds.front()->New());
  if (message->ParseFromArray(data, static_cast<int>(size))) loopwise::Chosen().run(*message);
  return 0;
}
