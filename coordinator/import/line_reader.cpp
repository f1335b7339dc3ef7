#include "coordinator/import/line_reader.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "common/input.h"

namespace fleetpeak::coordinator {
namespace {

constexpr std::size_t block_bytes = 1 << 20;
constexpr std::size_t longest_line = 16 << 10;

int leave_open(std::FILE* /*file*/) { return 0; }

}  // namespace

LineReader::LineReader(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? stdin : std::fopen(path.c_str(), "rb"), path == "-" ? leave_open : std::fclose) {
  if (!file_) throw InputError(name_ + ": cannot open it: " + std::strerror(errno));
  head_ = next_block();
  if (head_.starts_with("\xEF\xBB\xBF")) head_.erase(0, 3);
  if (head_.starts_with("\x1F\x8B"))
    throw InputError(name_ + ": it is compressed; give it through zcat, with - as the file");
}

std::string LineReader::next_block() {
  std::string block(block_bytes, '\0');
  block.resize(std::fread(block.data(), 1, block.size(), file_.get()));
  if (std::ferror(file_.get()) != 0) throw InputError(name_ + ": cannot read it: " + std::strerror(errno));
  return block;
}

std::string LineReader::text(std::size_t max_bytes) {
  std::string all;
  for (std::string block = head_; !block.empty(); block = next_block()) {
    check_text_block(name_, block, all.size(), max_bytes);
    all += block;
  }
  return all;
}

void LineReader::for_each_line(const std::function<void(std::string_view)>& visit) {
  std::string started;
  for (std::string block = head_; !block.empty(); block = next_block()) {
    if (block.find('\0') != std::string::npos) std::erase(block, '\0');
    std::ranges::replace(block, '\r', '\n');
    std::string_view rest = block;
    for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;
         rest.remove_prefix(end + 1)) {
      const std::string_view part = rest.substr(0, std::min(end, longest_line - started.size()));
      visit(started.empty() ? part : std::string_view(started.append(part)));
      started.clear();
    }
    started.append(rest.substr(0, longest_line - started.size()));
  }
  if (!started.empty()) visit(started);
}

}  // namespace fleetpeak::coordinator
