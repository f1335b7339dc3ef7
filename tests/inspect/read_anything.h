// Every parser of recordings on one input, and the judge after them. For the property tests and the fuzzer.
#pragma once

#include <unistd.h>

#include <optional>

#include "common/input.h"
#include "common/process.h"
#include "coordinator/import/recordings.h"
#include "coordinator/judge/judge.h"

namespace fleetpeak::testing {

/// Nothing if it is refused.
inline std::optional<pb::Report> read_anything(std::string_view bytes) try {
  static const coordinator::Standards standards(peaks::Table::builtin(), coordinator::Policy::builtin());
  const File file = File::in_memory(bytes);
  coordinator::LineReader reader("/proc/self/fd/" + std::to_string(file.descriptor()));
  if (!coordinator::is_recording(reader.head())) return std::nullopt;
  coordinator::Recordings told("n");
  told.read(reader);
  return coordinator::judge(std::move(told).take(), standards);
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace fleetpeak::testing
