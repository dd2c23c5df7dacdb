// Brings a simulated heater to 45 °C, through the server that LOOPWISE_ADDRESS names.
#include <array>
#include <iostream>

#include "loopwise/client.h"

absl::Status Run() {
  const auto client = loopwise::client::Client::Connect();
  if (!client.ok()) return client.status();

  loopwise::v1::LoopConfig config;
  config.set_outputs(1);
  config.set_inputs(1);
  config.mutable_limits()->add_u_min(0);
  config.mutable_limits()->add_u_max(100);
  auto session = client->Open(config);
  if (!session.ok()) return session.status();

  double temperature = 20;
  for (int step = 0; step < 1000; ++step) {
    const auto power = session->Step(std::array{temperature}, std::array{45.0});
    if (!power.ok()) return power.status();
    temperature += 0.05 * (20 - temperature) + 0.03 * power->front();
  }
  std::cout << "temperature " << temperature << '\n';
  return session->Delete();
}

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
