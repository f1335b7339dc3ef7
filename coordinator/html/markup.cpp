#include "coordinator/html/markup.h"

#include <fmt/format.h>

#include <cctype>

#include "coordinator/words.h"

namespace fleetpeak::coordinator::html {

std::string escaped(const std::string& text) {
  std::string html;
  for (const char c : printable(text))
    html += std::string_view("&<>\"'").find(c) == std::string_view::npos ? std::string(1, c)
                                                                         : fmt::format("&#{};", int{c});
  return html;
}

std::string url_segment(const std::string& text) {
  std::string url;
  for (const unsigned char c : text)
    url +=
        std::isalnum(c) != 0 || c == '-' ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  return url;
}

}  // namespace fleetpeak::coordinator::html
