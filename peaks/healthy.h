// What sound cards of a model reach, and how they are linked: the model's own entry over those of its
// families.
#pragma once

#include "peaks/entries.h"

namespace fleetpeak::peaks {

/// What a healthy figure is a share of.
enum class Basis { pipe, clock, host_link, nvlinks };

struct HealthyKey {
  std::string_view name;
  Basis basis;
  /// For Basis::pipe.
  std::string_view pipe;
};

/// All-reduce round a ring of a node's cards. Its `up_to` is what NVLS adds.
inline constexpr std::string_view nccl_figure = "nccl_node";

/// The keys of `Rating::healthy`, in the order of reports.
const std::vector<HealthyKey>& healthy_keys();
const HealthyKey* find_healthy_key(std::string_view name);

/// Of a figure's value.
std::string_view unit_of(const HealthyKey& key);

/// The peak or the rated clock that a key's share is of.
struct Reference {
  std::optional<double> value;
  bool confirmed = false;
  /// The chip may do more.
  bool lower_bound = false;
};

/// Nothing for a link, and where the rating lacks the pipe.
std::optional<Reference> reference_of(const HealthyKey& key, const Rating& rating);

/// The family that a model names, else its variant's, that of its kind of memory, its architecture's, or
/// "any".
std::string family_of(const Entries& entries, const Model& model);

/// `own`, with all that it leaves out taken from `family` and from the families that this is a part of.
Soundness with_family(const Entries& entries, const std::string& family, Soundness own);

/// The most that a figure can be, as a multiple of its reference.
double most_share(const HealthyKey& key, const Soundness& sound);

/// Fills in the family, healthy figures and links of a rating that has its peaks.
void add_soundness(const Entries& entries, const Model& model, Rating& rating);

}  // namespace fleetpeak::peaks
