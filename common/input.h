// What every reader of a user's file needs. Standard library only: the peak library embeds it.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace fleetpeak {

/// A mistake in an argument or a file. The message names the place and the cause; the program exits 2.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline constexpr std::size_t max_config_bytes = std::size_t{4} << 20;

/// The text of a file, or of standard input for "-", without a byte-order mark.
std::string read_text(const std::string& path, std::size_t max_bytes = max_config_bytes);

/// Refuses the next block of a text, of which so many bytes have been read, if it is binary or too much.
void check_text_block(const std::string& name, std::string_view block, std::size_t bytes_read,
                      std::size_t max_bytes);

std::string_view trimmed(std::string_view text);
std::string lowercase(std::string_view text);
/// What a program wrote or threw, as one line of printable ASCII. Of a long text it keeps the end.
std::string one_line(std::string_view text);
/// The trimmed parts that are not empty.
std::vector<std::string> split(std::string_view text, char separator);
std::string joined(const std::vector<std::string>& items, std::string_view separator = ", ");

}  // namespace fleetpeak
