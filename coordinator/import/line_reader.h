#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace fleetpeak::coordinator {

/// A file, or standard input for "-", that is read once: a look at its start, and then all of it in one of
/// two ways. Throws InputError.
class LineReader {
 public:
  explicit LineReader(const std::string& path);

  const std::string& name() const { return name_; }
  /// Up to 1 MiB, without a byte-order mark.
  const std::string& head() const { return head_; }

  std::string text(std::size_t max_bytes);
  /// In bounded memory: of a very long line it gives the start. NUL bytes, as a crash leaves in a log, are
  /// dropped.
  void for_each_line(const std::function<void(std::string_view)>& visit);

 private:
  std::string next_block();

  std::string name_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::string head_;
};

}  // namespace fleetpeak::coordinator
