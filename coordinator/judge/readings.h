// Which readings count, and which of a test's attempts decides.
#pragma once

#include "coordinator/judge/card.h"

namespace fleetpeak::coordinator {

/// The texts of `Result.excluded` that are not an invalid reading's.
inline constexpr std::string_view wrong_answer = "its answer is wrong";
inline constexpr std::string_view shared_card = "another process was using the card";

bool is_invalid(const pb::Result& result);
/// The reading itself shows another process.
bool shows_sharing(const Card& card, const pb::Result& result);

/// Of a card as it was measured: marks what is excluded, and leaves one result for each test:
/// a wrong answer if there was one, else the best reading. Noise only ever slows a card down.
void settle_readings(const Card& card);

}  // namespace fleetpeak::coordinator
