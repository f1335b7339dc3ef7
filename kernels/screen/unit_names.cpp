#include "kernels/screen/unit_names.h"

#include <algorithm>
#include <array>

#include "catalog/tests.h"
#include "kernels/catalog/catalog.h"

namespace fleetpeak::kernels {
namespace {

struct UnitOfSm {
  const char* name;
  int min_cc = 0;
};

constexpr auto units_of_sm = std::to_array<UnitOfSm>({
    {"fp64"},
    {"fp32"},
    {"fp16"},
    {"bf16", 80},
    {"integer"},
    {"dp4a", 61},
    {"logic"},
    {"shift"},
    {"compare"},
    {"exponential"},
    {"reciprocal"},
    {"sine"},
    {"convert"},
    {"convert_fp8", 89},
    {"uniform", 75},
    {"shuffle"},
    {"vote"},
    {"reduce", 80},
    {"registers"},
    {"shared_memory"},
    {"matrix_load", 75},
    {"matrix_store", 90},
    {"l1_cache"},
    {"constant_cache"},
    {"atomics"},
    {"async_copy", 80},
    {"bulk_copy", 90},
    {"cluster_memory", 90},
    {"mma_sync", 80},
});

template <class HasKernel>
std::vector<std::string> list_units(int cc, HasKernel has_kernel) {
  std::vector<std::string> names;
  for (const UnitOfSm& unit : units_of_sm) {
    if (unit.min_cc <= cc) names.emplace_back(unit.name);
  }
  for (const TestInfo& test : known_tests()) {
    if (test.kind == TestKind::pipe && test.on_tensor_cores && has_kernel(test.name))
      names.push_back(test.name);
  }
  return names;
}

}  // namespace

std::vector<std::string> screen_units(int cc) {
  return list_units(cc, [cc](const std::string& test) { return find_kernel(test, cc).has_value(); });
}

bool may_screen_on(const KernelInfo& kernel, const Request& request) {
  return kernel.proven || !kernel.may_stick || std::ranges::count(request.right_kernels, kernel.name) > 0;
}

const std::vector<std::string>& all_screen_units() {
  static const auto names = list_units(future_cc, [](const std::string& /*test*/) { return true; });
  return names;
}

}  // namespace fleetpeak::kernels
