// What each Xid and SXid means and asks for. configs/xids.toml has the format.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/toml_section.h"

namespace fleetpeak::coordinator {

/// Each asks for more than the one before.
enum class XidAction { ignore, note, warn, reset, reboot, return_card };

struct XidEntry {
  std::string meaning;
  XidAction action = XidAction::warn;
  std::optional<XidAction> nonfatal;
};

class XidTable {
 public:
  /// Takes the file's [xid] and [sxid]. Throws InputError.
  void overlay(const TomlSection& file);

  XidEntry xid(unsigned number) const;
  XidEntry sxid(unsigned number) const;

 private:
  std::map<unsigned, XidEntry> xids_, sxids_;
};

}  // namespace fleetpeak::coordinator
