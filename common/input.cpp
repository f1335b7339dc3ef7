#include "common/input.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

namespace fleetpeak {

void check_text_block(const std::string& name, std::string_view block, std::size_t bytes_read,
                      std::size_t max_bytes) {
  if (block.find('\0') != std::string_view::npos)
    throw InputError(name + ": it holds NUL bytes, so it is binary or UTF-16; save it as UTF-8 text");
  if (bytes_read + block.size() > max_bytes)
    throw InputError(name + ": it is larger than the limit of " + std::to_string(max_bytes >> 20) + " MiB");
}

std::string read_text(const std::string& path, std::size_t max_bytes) {
  const bool piped = path == "-";
  const std::string name = piped ? "standard input" : path;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened(
      piped ? nullptr : std::fopen(path.c_str(), "rb"), std::fclose);
  std::FILE* file = piped ? stdin : opened.get();
  if (file == nullptr) throw InputError(name + ": cannot open it: " + std::strerror(errno));

  std::string text;
  std::array<char, 1 << 16> block{};
  while (const std::size_t size = std::fread(block.data(), 1, block.size(), file)) {
    check_text_block(name, {block.data(), size}, text.size(), max_bytes);
    text.append(block.data(), size);
  }
  if (std::ferror(file) != 0) throw InputError(name + ": cannot read it: " + std::strerror(errno));
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const std::size_t first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::string one_line(std::string_view text) {
  constexpr std::size_t longest = 300;
  std::string line(text.substr(text.size() - std::min(text.size(), longest)));
  for (char& c : line) {
    if (const auto byte = static_cast<unsigned char>(c); byte < ' ' || byte > '~') c = byte < ' ' ? ' ' : '?';
  }
  return joined(split(line, ' '), " ");
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(),
                         [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; });
  return lower;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    const std::string_view part = trimmed(text.substr(start, end - start));
    if (!part.empty()) parts.emplace_back(part);
    start = end + 1;
  }
  return parts;
}

std::string joined(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) {
    if (&item != items.data()) text += separator;
    text += item;
  }
  return text;
}

}  // namespace fleetpeak
