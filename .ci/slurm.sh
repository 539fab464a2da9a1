#!/usr/bin/env bash
# Tests sweeps and designs against a real Slurm: one node, bound to loopback, with its configuration,
# key and state in a temporary folder. It installs Debian's packages if they are missing, and needs root.
set -euo pipefail
cd "$(dirname "$0")/.."

# NoInAddrAny binds a daemon to the address of the host's name. Where that is not loopback, the test takes
# another name, in a namespace of its own.
if [[ $HOSTNAME != localhost && $(getent ahostsv4 "$HOSTNAME") != "127.0.0.1 "* ]]; then
  exec unshare --uts bash -c 'hostname localhost && HOSTNAME=localhost exec .ci/slurm.sh'
fi

packages=(slurmctld slurmd slurm-client munge)
home=$(mktemp -d /tmp/lockstep-slurm.XXXXXX)
daemons=()

# Debian starts a package's daemon on installation, unless policy-rc.d answers 101.
install_without_daemons() (
  policy=/usr/sbin/policy-rc.d
  if [[ ! -e $policy ]]; then
    trap 'rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod +x "$policy"
  fi
  apt-get update -qq || echo "Some package lists could not be updated; trying anyway." >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@"
)

# The last started goes first, since Slurm's daemons need munge to the end.
stop() {
  local status=$? index
  for ((index = ${#daemons[@]} - 1; index >= 0; index--)); do
    kill "${daemons[index]}" 2>/dev/null || true
    wait "${daemons[index]}" || true
  done
  if ((status != 0)); then
    tail -n 20 "$home"/*.log >&2 || true
  fi
  rm -rf "$home"
}
trap stop EXIT

start() {
  "$@" >"$home/$1.log" 2>&1 &
  daemons+=($!)
}

wait_until() {
  for _ in {1..480}; do
    if "$@" 2>/dev/null; then
      return
    fi
    sleep 0.25
  done
  echo "Slurm did not start: gave up waiting for $*" >&2
  return 1
}

node_is_idle() {
  [[ $(sinfo --noheader --format=%t) == idle ]]
}

configure() {
  local ports
  read -r -a ports < <(/usr/bin/python3 -c '
import socket
listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(listener.getsockname()[1] for listener in listeners))')
  cat >"$SLURM_CONF" <<CONF
ClusterName=lockstep
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=${ports[0]}
SlurmdPort=${ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/munge
AuthInfo=socket=$home/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
SlurmUser=root
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=short Nodes=localhost Default=YES State=UP
CONF
}

PATH=$PATH:/usr/sbin
if ! hash slurmctld slurmd sbatch munged 2>/dev/null; then
  install_without_daemons "${packages[@]}"
fi

export SLURM_CONF=$home/slurm.conf
chmod 755 "$home"
mkdir "$home/state" "$home/spool"
configure
mungekey --create --keyfile "$home/munge.key"
start munged --foreground --socket "$home/munge.socket" --key-file "$home/munge.key" \
  --pid-file "$home/munged.pid" --seed-file "$home/munged.seed"
wait_until test -S "$home/munge.socket"
start slurmctld -D
start slurmd -D -N localhost
wait_until node_is_idle

LOCKSTEP=$PWD/build/lockstep timeout 15m /usr/bin/python3 -B -m unittest discover --start-directory tests/slurm
