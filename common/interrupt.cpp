#include "common/interrupt.h"

#include <atomic>
#include <csignal>

namespace fleetpeak {
namespace {

std::atomic<int> caught_signal = 0;

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int number) { caught_signal = number; };
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGTERM, SIGINT}) sigaction(number, &action, nullptr);
  // Under nohup a hang-up stays ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  // Past a quota, a write should fail with an error that can be reported.
  std::signal(SIGXFSZ, SIG_IGN);
}

int interrupt_signal() { return caught_signal; }

}  // namespace fleetpeak
