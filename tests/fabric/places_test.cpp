// Topology files, and faults that the nodes of a group share.
#include <random>

#include "common/input.h"
#include "coordinator/import/topology.h"
#include "tests/fabric/fleets.h"

namespace fleetpeak::testing {
namespace {

std::string places_in(const std::string& text, const std::string& host) {
  const coordinator::Topology topology = coordinator::parse_topology(text, "t");
  std::vector<std::string> names;
  for (const pb::Place& place : topology.places_of(host)) names.push_back(place.kind() + " " + place.name());
  return joined(names, ", ");
}

TEST(Topologies, AreReadAsSlurmAndSpreadsheetsWriteThem) {
  for (const char* text :
       {"SwitchName=top Switches=s[1-2]\nSwitchName=s1 Nodes=n[1-2]\nSwitchName=s2 Nodes=n3 LinkSpeed=4\n",
        "# Ours\r\nswitchname=s1 NODES=n1,\\\r\nn2 # first\r\n\r\nSwitchName = s2 Nodes=\"n3\"\r\n"
        "SwitchName=top Switches=s1,s2",
        "# Ours\rSwitchName=top Switches=s[1-2]\rSwitchName=s1\u00a0Nodes=n[1-2]\rSwitchName=s2 Nodes=n3\r",
        "SwitchName=s1 Level=0 LinkSpeed=1 Nodes=n[1-2]\nSwitchName=s2 Level=0 LinkSpeed=1 Nodes=n3\n"
        "SwitchName=top Level=1 LinkSpeed=1 Nodes=n[1-3] Switches=s[1-2]\n"})
    EXPECT_EQ(places_in(text, "N2.example.org"), "switch s1, switch top") << text;
  EXPECT_EQ(places_in("BlockName=b1 Nodes=n[1-2]\nBlockSizes=2,4\n", "n2"), "block b1");
  for (const char* text :
       {"host,rack,feed\nn[1-2],r1,a\n", "Our racks\r\n\r\nHost;Rack;Feed\r\nn2.example.org; r1;a\r\n;;\r\n",
        "node\track\tfeed\trow\nn2\tr1\ta\t\n"})
    EXPECT_EQ(places_in(text, "n2"), "rack r1, feed a") << text;
  EXPECT_EQ(places_in("host,rack\nn2.a.org,r1\nn2.b.org,r2\n", "n2"), "");
}

TEST(Topologies, ThatAreWrongAreRefusedWithTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2", "t:2: a is defined twice"},
      {"SwitchName=a Switches=b", "t:1: the switch b is not defined"},
      {"SwitchName=a Switches=b\nSwitchName=b Switches=a", "below itself"},
      {"SwitchName=a Nodes=n[1-", "t:1: Nodes is not a host list"},
      {"SwitchName=a Nodes=n1, n2", "a host list has no spaces"},
      {"SwitchName=a Node=n1", "unknown key 'Node'"},
      {"SwitchName=a Nodes=n[1-999999999]", "t:1: Nodes"},
      {"- topology: x\n  tree:\n", "scontrol show topology"},
      {"host,rack\nn1,r1\nn1,r2", "n1 is in rack r2, and above in r1"},
      {"host\nn1", "needs a column beside"},
      {"host,rack\nn1,", "no node into any group"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { places_in(each.first, "n1"); },
                ::testing::ThrowsMessage<InputError>(HasSubstr(each.second)));
  }
}

TEST(Topologies, ThatAreDamagedAreReadOrRefusedByName) {
  std::mt19937 random(9);
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string text = trial % 2 == 0 ? leaves_of(3, 4) : "host,rack\nn[0001-0004],r1\nn0005,\"r 2\"\n";
    for (int i = 0; i < 3; ++i) text[random() % text.size()] = "[]-,=\\\n\"# 9x\x1b"[random() % 13];
    try {
      EXPECT_THAT(places_in(text, "n0001"), Not(HasSubstr("\x1b")));
    } catch (const InputError& error) {
      ++refused;
      EXPECT_THAT(error.what(), ::testing::StartsWith("t:"));
    }
  }
  EXPECT_GT(refused, 100);
  EXPECT_LT(refused, 1000);
}

class Racks : public Fabrics {
 protected:
  Json with(const std::string& faults) {
    write("racks.csv", "host,rack,feed\nt[01-18],r1,a\nt[19-36],r2,b\nt[37-54],r3,b\nt[55-72],r4,c\n");
    return simulate(nvl72s("t[01-72]") + faults, "--only fp32,tensor_bf16 --topology racks.csv").json();
  }
  static std::vector<std::string> groups_in(const Json& report) {
    std::vector<std::string> groups;
    for (const Json& finding : report["findings"]) {
      if (finding.value("of_members", false))
        groups.push_back(fmt::format("{} {} {}", finding.value("group", ""), finding.value("code", ""),
                                     finding["hosts"].size()));
    }
    return groups;
  }
};

TEST_F(Racks, AHotRackIsOneFindingAndItsNodesStillFail) {
  const Json report = with(fault("t[01-18]", "thermal_throttle", "loss = 0.2"));
  EXPECT_THAT(groups_in(report), ElementsAre("r1 thermal_throttle 18"));
  EXPECT_EQ(report["nodes"][4]["verdict"], "fail");
  const std::string text = run("fleetpeak report").out;
  EXPECT_THAT(text, HasSubstr("cooling that they share"));
  EXPECT_THAT(text, Not(HasSubstr("at the node")));
  EXPECT_THAT(groups_in(run("fleetpeak report --fleet --format json").json()),
              ElementsAre("r1 thermal_throttle 18"));
}

TEST_F(Racks, TheGroupThatExplainsMostIsNamed) {
  EXPECT_THAT(groups_in(with(fault("t[19-54]", "power_brake"))), ElementsAre("b power_brake 36"));
}

TEST_F(Racks, NoGroupIsNamedForAFewOfItsNodesOrForWhatAllHave) {
  EXPECT_THAT(groups_in(with(fault("t[01-09]", "power_brake"))), IsEmpty());
  EXPECT_THAT(groups_in(with(fault("t[01-72]", "power_brake"))), IsEmpty());
}

TEST_F(Racks, ASavedRunCanBeGivenOtherGroups) {
  write("saved.json", with(fault("t[01-09]", "power_brake")).dump());
  write("pdus.csv", "host,pdu\nt[01-09],p1\nt[10-72],p2\n");
  for (const std::string command : {"fleetpeak report", "fleetpeak judge saved.json"})
    EXPECT_THAT(groups_in(run(command + " --topology pdus.csv --format json").json()),
                ElementsAre("p1 power_brake 9"));
}

}  // namespace
}  // namespace fleetpeak::testing
