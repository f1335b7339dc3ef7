# shellcheck shell=bash
# Sourced by a test whose one argument is the build folder. It starts the test again on a machine of its own:
# private namespaces with no way to any other host, where fleetpeak and the test servers are installed under
# /usr, and /etc, /run, /var/lib and /var/log may be written to. No file or process outlives the test.
set -euo pipefail
build=$(realpath "$1")
source_folder=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")

skip() {
  echo "Skipped: $*"
  exit 77
}

if [[ -z ${FLEETPEAK_TEST_MACHINE-} ]]; then
  ((EUID == 0)) || skip "it needs root, for namespaces and accounts of its own"
  unshare --mount --net --pid --uts --fork --mount-proc true || skip "this machine allows no private namespaces"
  scratch=$(mktemp -d -p /tmp)
  trap 'rmdir "$scratch"' EXIT
  env -i PATH=/usr/sbin:/usr/bin FLEETPEAK_TEST_MACHINE="$scratch" CMAKE="$(command -v cmake)" \
    FLEETPEAK_NOISE_SEED="${FLEETPEAK_NOISE_SEED-}/" \
    unshare --mount --net --pid --uts --ipc --kill-child --mount-proc "$0" "$build"
  exit
fi

need() {
  local tool
  for tool; do command -v "$tool" >/dev/null || skip "there is no $tool; see deploy/setup.sh --tests"; done
}

# overlay FOLDER [LOWER_FOLDERS]
overlay() {
  mkdir -p "$scratch/upper$1" "$scratch/work$1"
  mount -t overlay none -o "lowerdir=${2-$1},upperdir=$scratch/upper$1,workdir=$scratch/work$1" "$1" ||
    skip "this machine allows no overlay mounts"
}

scratch=$FLEETPEAK_TEST_MACHINE
mount -t tmpfs -o mode=755 none "$scratch"
# The checkout may lie in a folder that is about to be covered.
mkdir "$scratch"/{debian,conda,source,test}
mount --bind "$source_folder" "$scratch/source"
source_folder=$scratch/source
if [[ -d $build/test-servers/debian ]]; then mount --bind "$build/test-servers/debian/usr" "$scratch/debian"; fi
if [[ -d $build/test-servers/conda ]]; then mount --bind "$build/test-servers/conda" "$scratch/conda"; fi
overlay /usr "$scratch/debian:/usr"
overlay /etc
"$CMAKE" --install "$build" --prefix /usr --component program >/dev/null
for tool in etcd kube-apiserver kube-controller-manager kube-scheduler kubectl; do
  if [[ -x $scratch/conda/bin/$tool ]]; then ln -sf "$scratch/conda/bin/$tool" /usr/bin/; fi
done
for folder in /run /var/lib /var/log /dev/shm; do mount -t tmpfs none "$folder"; done
mkdir -p /etc/fleetpeak
mount -t tmpfs -o mode=755 none /etc/fleetpeak
# In a container these are mounts of their own, which the overlay does not show.
rm -f /etc/hosts /etc/resolv.conf
echo "127.0.0.1 localhost head coordinator.fleetpeak.svc" >/etc/hosts
echo "hosts: files" >/etc/nsswitch.conf
hostname head
need curl ip jq openssl
ip link set lo up
# Slurm resolves no name, and Open MPI joins no nodes, without a second interface. This one leads nowhere.
ip link add cluster0 type bridge
ip address add 10.66.0.1/24 dev cluster0
ip link set cluster0 up
cd "$scratch/test"
mkdir -m 1777 tmp
export HOME=$PWD TMPDIR=$PWD/tmp
sed -i "s|^root:.*|root:x:0:0::$HOME:/bin/bash|" /etc/passwd
# shellcheck disable=SC2034
deploy=/usr/share/fleetpeak/deploy tests=$source_folder/tests/deploy

# A step may fail while its output goes to a file.
exec {console}>&1
fail() {
  echo "FAILED: $*"
  tail -n 25 ./*.log ./*.out /var/log/fleetpeak/*.log 2>/dev/null || true
  exit 1
} >&"$console"
trap 'fail "line $LINENO: $BASH_COMMAND"' ERR

step() { echo "[${SECONDS}s] $*"; }

# prints PATTERN COMMAND...: whether what the command prints, whatever its status, matches the expression.
prints() {
  local pattern=$1
  shift
  printed=$("$@" 2>&1 || true)
  [[ $printed =~ $pattern ]]
}

expect() { prints "$@" || fail "'${*:2}' printed '$printed', not '$1'"; }

await() {
  local deadline=$((SECONDS + 60))
  until prints "$@"; do
    ((SECONDS < deadline)) || fail "'${*:2}' still printed '$printed', not '$1'"
    sleep 0.2
  done
}

# exits STATUS COMMAND...
exits() {
  local status=0
  "${@:2}" >last.out 2>&1 || status=$?
  ((status == $1)) || fail "'${*:2}' exited with $status, not $1"
}

# fleet FILE HOSTLIST [HOST:GPU:FAULT:LOSS:XID...]: a simulated fleet with two cards a node.
fleet() {
  local fault host gpu kind loss xid
  {
    printf '[[nodes]]\nhosts = "%s"\ngpus = 2\nmodel = "NVIDIA H100 80GB HBM3"\n' "$2"
    for fault in "${@:3}"; do
      IFS=: read -r host gpu kind loss xid <<<"$fault"
      printf '[[faults]]\nhost = "%s"\ngpu = %s\nkind = "%s"\n%s\n' "$host" "$gpu" "$kind" "${loss:+loss = $loss}"
      echo "${xid:+xid = $xid}"
    done
  } >"$1.new"
  mv "$1.new" "$1"
}

# read_only FOLDER...: for a caller with a mount namespace of its own.
read_only() {
  local folder
  for folder; do mount -o remount,bind,ro "$folder"; done
}
export -f read_only

# As docs/systemd.md makes them.
make_secrets() {
  openssl rand -hex 32 >/etc/fleetpeak/token
  openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=fleetpeak -addext "subjectAltName=DNS:$1" \
    -keyout /etc/fleetpeak/tls.key -out /etc/fleetpeak/tls.crt 2>/dev/null
  cp /etc/fleetpeak/tls.crt /etc/fleetpeak/ca.crt
}

# start_coordinator OPTION...: with the options of the example coordinator.env. Sets `coordinator` to its id.
start_coordinator() {
  local options
  # shellcheck source=/dev/null
  read -ra options < <(source $deploy/systemd/coordinator.env && echo "$FLEETPEAK_OPTIONS")
  fleetpeak coordinator --db fleet.db "${options[@]}" "$@" 2>coordinator.log &
  # shellcheck disable=SC2034
  coordinator=$!
  await "HTTP on" cat coordinator.log
}

# As a node with the example node.env reaches it.
client=(--coordinator head:7420 --token-file /etc/fleetpeak/token --tls-ca /etc/fleetpeak/ca.crt)
# card_states HOST: such as "pass fail".
card_states() {
  fleetpeak report "${client[@]}" --format json |
    jq -r --arg host "$1" '[.nodes[] | select(.host == $host) | .gpus[].verdict] | join(" ")'
}
