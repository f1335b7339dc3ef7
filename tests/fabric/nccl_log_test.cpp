// NCCL's log, in the forms of the format strings in its source, and its settings.
#include "worker/fabric/nccl_log.h"

#include <random>
#include <sstream>

#include "catalog/nccl_path.h"
#include "tests/cli/reports.h"
#include "worker/fabric/nccl_settings.h"

namespace fleetpeak::testing {
namespace {

worker::NcclLog nccl_log_of(const std::vector<std::string>& lines) {
  std::stringstream log;
  for (const std::string& line : lines) log << "n1:71:93 [0] NCCL INFO " << line << "\n";
  return worker::read_nccl_log(log);
}

TEST(NcclLogs, NameTheWayThatTheDataTook) {
  const std::string ib = "Using network IB";
  const std::string in = "Channel 00/0 : 1[0] -> 0[0] [receive] via NET/";
  const std::string out = "Channel 00/0 : 0[0] -> 1[0] [send] via NET/";
  const auto channels = [](int nvls) {
    return fmt::format(
        "24 coll channels, 24 collnet channels, {} nvls channels, 32 p2p channels, 32 p2p channels per peer",
        nvls);
  };
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{ib, in + "IB/0/GDRDMA", out + "IB/0(1)/GDRDMA"}, "IB with GPUDirect"},
      {{ib, in + "IB/0/GDRDMA(PCI)/Shared"}, "IB with GPUDirect"},
      {{ib, "Channel 00 : 1[7000] -> 0[7000] [receive] via NET/IB/0/GDRDMA", out + "IB/0"},
       "IB with GPUDirect"},
      {{ib, in + "IB/0", out + "IB/0"}, "IB without GPUDirect"},
      {{ib, in + "IB/0", in + "IB/1/GDRDMA"}, "IB without GPUDirect"},
      {{"NET/IB : GPU Direct RDMA Enabled for HCA 0 'mlx5_0'", ib, in + "IB/0"}, "IB without GPUDirect"},
      {{"NET/IB : No device found.", "Using network Socket", in + "Socket/0"}, "sockets"},
      {{"Using network AWS Libfabric", in + "AWS Libfabric/3/GDRDMA"}, "AWS Libfabric with GPUDirect"},
      {{ib, channels(16), "Channel 03/0 : 0[0] -> 1[1] via P2P/CUMEM"}, "P2P with NVLS"},
      {{ib, channels(0), "Channel 00/0 : 0[0] -> 1[1] via P2P/IPC/read"}, "P2P"},
      {{channels(24), "Channel 00/0 : 3[3] -> 4[0] via P2P/MNNVL"}, "NVLink between nodes with NVLS"},
      {{"Channel 00 : 0[0] -> 1[1] via SHM/direct/direct"}, "host memory"},
      {{"Channel 00 : 0[7000] -> 1[f000] via direct shared memory"}, "host memory"},
      {{"CollNet 00/0 : 0 [receive] via COLLNET/SHARP/0/GDRDMA"}, "SHARP"},
      {{ib, "Channel 00/02 : 0 1", "Connected all rings"}, ""}};
  for (const auto& [lines, expected] : cases)
    EXPECT_EQ(path_text(nccl_log_of(lines).path), expected) << joined(lines, "\n");
  EXPECT_TRUE(nccl_log_of({in + "IB/0/GDRDMA(PCI)"}).path.data_direct());
  EXPECT_FALSE(nccl_log_of({in + "IB/0/GDRDMA", in + "IB/0/GDRDMA(PCI)"}).path.data_direct());
}

TEST(NcclLogs, ListThePortsOfTheNetworkThatWasChosen) {
  const auto ports = [](const std::string& list, const std::string& network) {
    return nccl_log_of({"NET/IB : Using " + list + " [RO]; OOB ib0:10.0.0.1<0>",
                        "NET/Socket : Using [0]eth0:10.0.0.2<0> [1]bond0.7:10.0.1.2<0>",
                        "Using network " + network})
        .path.ports();
  };
  EXPECT_THAT(ports("[0]mlx5_0:1/IB [1]ibp24s0:2/RoCE", "IB"), ElementsAre("mlx5_0:1", "ibp24s0:2"));
  EXPECT_THAT(ports("[0]={[0] mlx5_0:1/RoCE, [1] mlx5_1:1/RoCE}", "IB"), ElementsAre("mlx5_0:1", "mlx5_1:1"));
  EXPECT_THAT(ports("[0]mlx5_4:1/IB/SHARP", "IBext_v8"), ElementsAre("mlx5_4:1"));
  EXPECT_THAT(ports("[0]mlx5_0:1/IB", "Socket"), ElementsAre("eth0", "bond0.7"));
}

TEST(NcclLogs, DamagedOnesGiveBoundedPlainText) {
  std::mt19937 random(5);
  const std::string whole =
      "a NCCL INFO NET/IB : Using [0]mlx5_0:1/IB [RO]; OOB ib0:1<0>\na NCCL INFO Using network IB\n"
      "a NCCL INFO Channel 00/0 : 1[0] -> 0[0] [receive] via NET/IB/0/GDRDMA\n"
      "a net_ib.cc:1 NCCL WARN NET/IB: Got completion with status=12 \x1b[31m" +
      std::string(5000, 'x') + "\n";
  for (int trial = 0; trial < 300; ++trial) {
    std::string text = whole;
    for (int i = 0; i < trial % 10; ++i) text[random() % 250] = static_cast<char>(random());
    std::istringstream log(text);
    const worker::NcclLog read = worker::read_nccl_log(log);
    if (text == whole) {
      EXPECT_THAT(read.warning, HasSubstr("status=12"));
    }
    EXPECT_LT(read.warning.size(), 1000);
    EXPECT_THAT(read.warning + path_text(read.path), Not(HasSubstr("\x1b")));
  }
}

TEST_F(Program, NcclsSettingsComeFromTheEnvironmentAndThenItsFiles) {
  run("mkdir etc");
  write("etc/nccl.conf", "NCCL_A=site\nNCCL_B=site\nNCCL_C=site\r\n#NCCL_D=off\n");
  write(".nccl.conf", "NCCL_A=user\nNCCL_B=user\n");
  EXPECT_EQ(worker::nccl_settings({{"HOME", path("")}, {"NCCL_A", "job"}, {"TOKEN", "secret"}}, path("")),
            (worker::Settings{{"NCCL_A", "job"}, {"NCCL_B", "user"}, {"NCCL_C", "site"}}));
  EXPECT_EQ(
      worker::nccl_settings({{"HOME", path("")}, {"NCCL_CONF_FILE", path("none")}}, path("")).at("NCCL_B"),
      "site");
}

TEST(NcclSettings, ChoosePortsAsNcclDoes) {
  const auto allowed = [](const std::string& name, const std::string& value) {
    std::vector<std::string> ports{"mlx5_1:1", "mlx5_1:2", "mlx5_10:1", "ib0:1"};
    std::erase_if(ports, [&](const std::string& port) {
      return !worker::may_use_port({{name, value}}, port);
    });
    return joined(ports, " ");
  };
  EXPECT_EQ(allowed("NCCL_IB_HCA", ""), "mlx5_1:1 mlx5_1:2 mlx5_10:1 ib0:1");
  EXPECT_EQ(allowed("NCCL_IB_HCA", "mlx5_1"), "mlx5_1:1 mlx5_1:2 mlx5_10:1");
  EXPECT_EQ(allowed("NCCL_IB_HCA", "=mlx5_1"), "mlx5_1:1 mlx5_1:2");
  EXPECT_EQ(allowed("NCCL_IB_HCA", "=mlx5_1:2,ib0"), "mlx5_1:2 ib0:1");
  EXPECT_EQ(allowed("NCCL_IB_HCA", "^=mlx5_1"), "mlx5_10:1 ib0:1");
  EXPECT_EQ(allowed("NCCL_IB_HCA", "=mlx5_1::3:0"), "mlx5_1:1 mlx5_1:2");
  EXPECT_EQ(allowed("NCCL_IB_DISABLE", "1"), "");
  EXPECT_EQ(allowed("NCCL_NET", "Socket"), "");
}

}  // namespace
}  // namespace fleetpeak::testing
