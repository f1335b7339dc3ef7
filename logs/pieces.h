// A bug report, or what someone has copied from a shell, is several logs one after the other. Their order in
// the file says nothing of their order in time.
#pragma once

#include <optional>
#include <string_view>

namespace fleetpeak::logs {

enum class Piece {
  unknown,
  /// A bug report's `dmesg`, or its journal of the same boot.
  this_boot,
  /// Its journal of an earlier boot, or its installer's log.
  earlier_boot
};

/// The piece that begins with this line, if one does. It is quick enough for every line.
std::optional<Piece> piece_begun_by(std::string_view line);

}  // namespace fleetpeak::logs
