#!/usr/bin/env bash
# systemd-analyze accepts the installed units, and their command lines work with the example settings.
# shellcheck source=tests/deploy/machine.sh
source "$(dirname "$0")/machine.sh"
need systemd-analyze systemd-sysusers setpriv
units=/usr/lib/systemd/system

step "systemd-analyze finds nothing to say"
# It only warns of a key that it does not know, so silence is the test.
complaints() { systemd-analyze verify --man=no "$@" 2>&1 | grep fleetpeak; }
exits 0 systemd-analyze verify --man=no $units/fleetpeak-{{check,inspect}.{service,timer},coordinator.service}
expect '^$' complaints $units/fleetpeak-*
sed 's/^ProtectHome/ProtectHom/' $units/fleetpeak-check.service >fleetpeak-mistyped.service
expect ProtectHom complaints ./fleetpeak-mistyped.service

# setting UNIT KEY
setting() { sed -z 's/\\\n//g' "$units/$1" | sed -n "s/^$2=-\?//p"; }

# start UNIT [WRAPPER...]: becomes the unit's command, with its user, folder and settings, and without its sandbox.
start() {
  local user
  user=$(setting "$1" User)
  install -d -o "${user:=root}" "/var/lib/$(setting "$1" StateDirectory)"
  exec setpriv --reuid="$user" --regid="$user" --init-groups "${@:2}" \
    bash -c "source $(setting "$1" EnvironmentFile); exec $(setting "$1" ExecStart)"
}

step "the coordinator serves as its own user, and the check reports to it"
systemd-sysusers fleetpeak.conf 2>sysusers.log
make_secrets head
chgrp fleetpeak /etc/fleetpeak/{token,tls.key}
chmod 640 /etc/fleetpeak/{token,tls.key}
cp $deploy/systemd/{coordinator,node}.env /etc/fleetpeak/
echo "FLEETPEAK_OPTIONS+=' --simulate $PWD/node.toml'" >>/etc/fleetpeak/node.env
start fleetpeak-coordinator.service 2>coordinator.log &
coordinator=$!
await "HTTP on" cat coordinator.log
check() { (start fleetpeak-check.service); }
fleet node.toml gpu1
exits 0 check
fleet node.toml gpu1 gpu1:1:wrong_result
exits 1 check
expect '^pass fail$' card_states gpu1
expect '^fleetpeak$' stat --format=%U /var/lib/fleetpeak/fleetpeak.db

step "the inspection's timer comes round every five minutes"
expect '00:05:00.*00:10:00' \
  systemd-analyze calendar --iterations=2 --base-time='2030-01-01 00:01' "$(setting fleetpeak-inspect.timer OnCalendar)"

step "the inspection passes a busy card and fails an Xid, with the unit's capabilities and one folder to write to"
capabilities=$(setting fleetpeak-inspect.service CapabilityBoundingSet | sed 's/ *CAP_/,+/g')
state=/var/lib/fleetpeak-node
# inspect [WRAPPER...]
inspect() {
  (start fleetpeak-inspect.service "$@" unshare --mount bash -ec \
    "mount --bind $state $state; read_only / /usr /etc /run /var/lib /var/log; exec \"\$@\"" - \
    setpriv --no-new-privs --bounding-set="-all${capabilities,,}")
}
fleet node.toml gpu2 gpu2:0:gpu_busy
exits 0 inspect
expect '^PASS .*suite inspect.*busy' cat $state/inspect.txt
expect '^1$' wc -l <last.out
fleet node.toml gpu2 gpu2:0:gpu_busy gpu2:0:xid_error::48
exits 1 inspect
expect 'Xid 48' cat $state/inspect.txt
expect '^fail ' card_states gpu2

if command -v strace >/dev/null; then
  step "an inspection of this machine makes no system call that the unit forbids"
  # calls_of GROUP
  calls_of() {
    local call
    for call in $(systemd-analyze syscall-filter "$1" 2>/dev/null | sed '1d; /#/d'); do
      if [[ $call == @* ]]; then calls_of "$call"; else echo "$call"; fi
    done
  }
  calls_of "$(setting fleetpeak-inspect.service SystemCallFilter)" >allowed
  strace --follow-forks --summary-only --summary-columns=name --output=calls \
    fleetpeak run --suite inspect "${client[@]}" >last.out 2>&1 || true
  expect 'suite inspect' cat last.out
  expect '^syscall.total$' grep --invert-match --line-regexp --file=allowed --regexp='-*' <(tr -d ' ' <calls)
fi

step "SIGTERM is a clean stop"
kill "$coordinator"
wait "$coordinator"
