# shellcheck shell=bash disable=SC2154
# Starts munged, slurmctld and a slurmd for each of gpu1 to gpu4, with deploy/slurm/fleetpeak.conf. For machine.sh.
need munged sinfo
# The daemons go by their names, which installing would give them.
for daemon in slurmctld slurmd slurmstepd; do
  if [[ -e /usr/sbin/$daemon-wlm ]]; then ln -sf $daemon-wlm /usr/sbin/$daemon; fi
done
need slurmctld slurmd
compgen -G '/usr/lib/*/slurm-wlm/mpi_pmix.so' >/dev/null || skip "this Slurm has no PMIx plugin"

mkdir -p /run/munge /etc/slurm
mount -t tmpfs -o mode=755 none /etc/slurm
chmod 755 /run
mungekey --keyfile munge.key
munged --foreground --force --key-file munge.key --seed-file munge.seed --pid-file munge.pid 2>munged.log &
await "Success" bash -c "munge --no-input | unmunge"

# Slurm wants a device file for each card, and never opens it.
mkdir cards state
for card in 0 1; do mknod "cards/nvidia$card" c 1 3; done
cat >/etc/slurm/gres.conf <<END
Name=gpu Type=h100 File=$PWD/cards/nvidia[0-1]
NodeName=gpu4 Name=shard Count=4
END
cat >/etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=head(127.0.0.1)
SlurmUser=root
PluginDir=$(echo /usr/lib/*/slurm-wlm)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
MailProg=/bin/true
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/%n
TmpFS=$PWD/%n
SlurmdPidFile=$PWD/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
GresTypes=gpu,shard
NodeName=gpu[1-3] NodeHostname=head NodeAddr=127.0.0.1 Port=[7001-7003] CPUs=2 RealMemory=1000 Gres=gpu:h100:2
NodeName=gpu4 NodeHostname=head NodeAddr=127.0.0.1 Port=7004 CPUs=2 RealMemory=1000 Gres=gpu:h100:2,shard:4
PartitionName=main Nodes=ALL Default=YES
PartitionName=second Nodes=gpu[1-2]
Include /etc/slurm/fleetpeak.conf
END
health_check_interval() {
  sed "s/^HealthCheckInterval=.*/HealthCheckInterval=$1/" "$deploy/slurm/fleetpeak.conf" >/etc/slurm/fleetpeak.conf
}
# So that no call comes in the middle of a step.
health_check_interval 3600

slurmctld -D >slurmctld.log 2>&1 &
await "UP" scontrol ping
for node in gpu{1..4}; do
  mkdir "$node"
  slurmd -D -N "$node" >"slurmd-$node.log" 2>&1 &
done
await '^gpu\[1-4\]$' sinfo --noheader --states=idle --responding --format=%N
