// Which port is each card's own, on recorded machines and on made-up ones.
#include "worker/fabric/rails.h"

#include "tests/inspect/machine.h"
#include "tests/inspect/sysfs_tree.h"
#include "worker/node/rdma_ports.h"
#include "worker/node/sysfs.h"

namespace fleetpeak::testing {
namespace {

class Rails : public Program {
 protected:
  /// A switch with a card at 1N:00.0.
  void add_card(int number) {
    tree_.add_function({id("0000:00:0{}.0", number), "", "0x8086", "0x060400"});
    tree_.add_function({id("0000:a{}:00.0", number), id("0000:00:0{}.0", number), "0x1000", "0x060400"});
    tree_.add_function({id("0000:1{}:00.0", number), id("0000:a{}:00.0", number), "0x10de", "0x030200"});
  }
  void add_adapter(const std::string& name, const std::string& bus_id, int at_switch, double gbit_per_s = 400,
                   const std::string& state = "ACTIVE", const std::string& layer = "InfiniBand") {
    tree_.add_function({bus_id, at_switch < 0 ? "" : id("0000:a{}:00.0", at_switch), "0x15b3", "0x020700"});
    tree_.add_port(name, bus_id, gbit_per_s, state, layer);
  }

  /// Each card's port, and after a bar those that are left.
  std::string matched(const worker::Settings& settings = {}, std::vector<std::string> cards = {}) {
    pb::Inspection inspection;
    worker::add_rdma_ports(path("root"), inspection);
    setup_.Clear();
    if (cards.empty()) cards = worker::gpus_on_bus(path("root"));
    std::ranges::sort(cards);
    for (const std::string& card : cards) setup_.add_cards()->set_pci_bus_id(card);
    worker::match_rails(inspection, settings, path("root"), setup_);
    std::string text;
    for (const pb::NcclCard& card : setup_.cards()) {
      text += fmt::format("{}{}{} ", card.port().empty() ? "-" : card.port(),
                          card.port_down() ? "(down)" : "", card.far() ? "(far)" : "");
    }
    return fmt::format("{}| {}", text, setup_.other_ports_size());
  }

  static std::string id(const char* form, int number) { return fmt::format(fmt::runtime(form), number); }
  SysfsTree tree_{path("root")};
  pb::NcclSetup setup_;
};

TEST_F(Rails, RecordedMachinesGetThePortsBesideTheirCards) {
  if (!std::filesystem::exists(recordings)) GTEST_SKIP() << "no " << recordings;
  const std::vector<std::pair<std::string, std::string>> cases{
      // The ConnectX-7 on the bus after each card's, and not the two-port ConnectX-6 at the same switches.
      {"lspci-vvv-h100-x8.txt",
       "mlx5_0:1 mlx5_3:1 mlx5_4:1 mlx5_5:1 mlx5_6:1 mlx5_9:1 mlx5_10:1 mlx5_11:1 | 4"},
      // The ConnectX-7s, and not the BlueFields.
      {"lspci-gb200.txt", "mlx5_0:1 mlx5_1:1 mlx5_4:1 mlx5_5:1 | 4"},
      {"lspci-vvv-a100-x8-azure.txt",
       "mlx5_0:1 mlx5_1:1 mlx5_2:1 mlx5_3:1 mlx5_4:1 mlx5_5:1 mlx5_6:1 mlx5_7:1 | 0"},
      {"lspci-vvv-v100-x2.txt", "mlx5_0:1 mlx5_1:1 | 0"}};
  for (const auto& [file, expected] : cases) {
    std::filesystem::remove_all(path("root"));
    SysfsTree(path("root")).add_lspci(read_text(fmt::format("{}sysfs/{}", recordings, file)));
    EXPECT_EQ(matched(), expected) << file;
  }
}

TEST_F(Rails, OfRecordedPortsOnlyARailThatIsDownCountsAsDown) {
  if (!std::filesystem::exists(recordings)) GTEST_SKIP() << "no " << recordings;
  const std::string h100 = "mlx5_0:1 mlx5_3:1 mlx5_4:1 mlx5_5:1 mlx5_6:1 mlx5_9:1 mlx5_10:1 mlx5_11:1";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"ibstat-a100-active.txt",
       "mlx5_1:1 mlx5_2:1 mlx5_3:1 mlx5_4:1 mlx5_5:1 mlx5_6:1 mlx5_7:1 mlx5_8:1 | 1"},
      {"ibstat-h100-active.txt", h100 + " | 4"},
      // Those that are down are for storage.
      {"ibstat-h100-some-down.txt", h100 + " | 1"},
      {"ibstat-h100-polling.txt",
       "mlx5_0:1 mlx5_3:1 mlx5_4:1 mlx5_5:1(down) mlx5_6:1 mlx5_9:1 mlx5_10:1 mlx5_11:1(down) | 4"}};
  for (const auto& [file, expected] : cases) {
    std::filesystem::remove_all(path("root"));
    tree_.add_ibstat(read_text(fmt::format("{}sysfs/{}", recordings, file)));
    // ibstat does not show the cards.
    EXPECT_EQ(matched({}, std::vector<std::string>(8)), expected) << file;
  }
}

TEST_F(Rails, ARecordedVirtualMachineGoesByItsTopologyFile) {
  const std::string file = recordings + "sysfs/nccl-topo-b200-x8-vm.xml";
  pugi::xml_document topology;
  if (!topology.load_file(file.c_str())) GTEST_SKIP() << "no " << file;
  for (const pugi::xpath_node& net : topology.select_nodes("//net"))
    tree_.add_port(net.node().attribute("name").value(), "",
                   net.node().attribute("speed").as_double() / 1000);
  std::vector<std::string> cards;
  for (const pugi::xpath_node& gpu : topology.select_nodes("//gpu"))
    cards.emplace_back(gpu.parent().attribute("busid").value());
  EXPECT_EQ(matched({{"NCCL_TOPO_FILE", file}}, cards),
            "mlx5_5:1 mlx5_6:1 mlx5_7:1 mlx5_8:1 mlx5_9:1 mlx5_10:1 mlx5_11:1 mlx5_12:1 | 5");
}

TEST_F(Rails, APortThatIsDownOrSlowStaysItsCardsOwn) {
  for (int card = 0; card < 4; ++card) add_card(card);
  add_adapter("mlx5_3", "0000:20:00.0", 0);
  add_adapter("mlx5_2", "0000:21:00.0", 1, 10, "DOWN");
  add_adapter("mlx5_1", "0000:22:00.0", 2, 100);
  add_adapter("mlx5_0", "0000:23:00.0", 3);
  add_adapter("storage", "0000:31:00.0", 1, 200, "ACTIVE", "Ethernet");
  EXPECT_EQ(matched(), "mlx5_3:1 mlx5_2:1(down) mlx5_1:1 mlx5_0:1 | 1");
  EXPECT_EQ(setup_.cards(0).line_gb_per_s(), 50);
  EXPECT_EQ(matched({{"NCCL_IB_HCA", "storage"}}), "- storage:1 - - | 0");
  EXPECT_EQ(matched({{"NCCL_IB_DISABLE", "1"}}), "- - - - | 0");
}

TEST_F(Rails, AnAdapterInTheWrongSlotIsFar) {
  for (int card = 0; card < 3; ++card) add_card(card);
  add_adapter("mlx5_0", "0000:20:00.0", 0);
  add_adapter("mlx5_1", "0000:21:00.0", -1);
  add_adapter("mlx5_2", "0000:22:00.0", 2);
  EXPECT_EQ(matched(), "mlx5_0:1 mlx5_1:1(far) mlx5_2:1 | 0");
}

TEST_F(Rails, TwoAdaptersOrMoreForEachCardWorkTogetherAndABadOneCostsOnlyItsCard) {
  for (int card = 0; card < 3; ++card) {
    add_card(card);
    for (int each = 0; each < 4; ++each)
      add_adapter(fmt::format("p{}{}", card, each), fmt::format("0000:{}{}:00.0", 2 + card, each), card, 100);
  }
  EXPECT_EQ(matched(), "p00:1,p01:1,p02:1,p03:1 p10:1,p11:1,p12:1,p13:1 p20:1,p21:1,p22:1,p23:1 | 0");
  EXPECT_EQ(setup_.cards(1).line_gb_per_s(), 50);
  tree_.add_port("p11", "", 10, "DOWN");
  EXPECT_EQ(matched(), "p00:1,p01:1,p02:1,p03:1 p11:1(down) p20:1,p21:1,p22:1,p23:1 | 0");
  tree_.add_port("p11", "", 25);
  EXPECT_EQ(matched(), "p00:1,p01:1,p02:1,p03:1 p10:1,p12:1,p13:1,p11:1 p20:1,p21:1,p22:1,p23:1 | 0");
}

TEST_F(Rails, ATopologyFileOverridesAFlatBus) {
  for (int card = 0; card < 2; ++card) {
    tree_.add_function({id("0000:1{}:00.0", card), "", "0x10de", "0x030200"});
    add_adapter(id("mlx5_{}", card), id("0000:2{}:00.0", card), -1);
  }
  write("topo.xml",
        "<system><cpu numaid='0'><pci busid='0000:10:00.0'/><pci busid='0000:21:00.0'/></cpu>"
        "<cpu numaid='1'><pci busid='0000:11:00.0'/><pci busid='0000:20:00.0'/></cpu></system>");
  EXPECT_EQ(matched(), "mlx5_0:1 mlx5_1:1 | 0");
  EXPECT_EQ(matched({{"NCCL_TOPO_FILE", path("topo.xml")}}), "mlx5_1:1 mlx5_0:1 | 0");
}

}  // namespace
}  // namespace fleetpeak::testing
