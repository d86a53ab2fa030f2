#!/usr/bin/env bash
# Runs nnlua across two hosts, made as network namespaces joined by a virtual cable, and reports the bytes that crossed
# it. Each host has its own name and shared memory. It needs root and iproute2, and leaves the machine's network alone.
set -euo pipefail
usage='usage: bench/two_hosts.sh [-n RANKS] NNLUA_ARGUMENTS...
RANKS is 2 by default. NNLUA is the program to run, if not build/nnlua.'
self=$(readlink -f "${BASH_SOURCE[0]}")
network=10.213.0

fail() {
  echo "two_hosts: $*" >&2
  exit 1
}

# on_host ADDRESS COMMAND...
on_host() {
  local name=$TWO_HOSTS-${1##*.}
  # shellcheck disable=SC2016 # for the inner shell
  ip netns exec "$name" unshare --uts --ipc --mount sh -c \
    'hostname "$0" && mount -t tmpfs none /dev/shm && exec "$@"' "$name" "${@:2}"
}

# mpiexec calls this script in place of rsh, with an address and a command for a shell.
if [[ ${TWO_HOSTS-} ]]; then
  on_host "$1" sh -c "${*:2}"
  exit
fi

ranks=2
if [[ ${1-} == -n ]]; then
  if ! [[ ${2-} =~ ^[1-9][0-9]*$ ]] || (($2 < 2)); then fail "-n needs a whole number from 2"; fi
  ranks=$2
  shift 2
fi
(($#)) || fail "$usage"
nnlua=${NNLUA:-$(dirname "$self")/../build/nnlua}
[[ -x $nnlua ]] || fail "there is no program at $nnlua; build it with ./run --version"
[[ $(id -u) == 0 ]] || fail "making network namespaces needs root"
command -v ip >/dev/null || fail "install iproute2"

export TWO_HOSTS=nnlua$$
# shellcheck disable=SC2317 # the trap calls it
clean_up() {
  for host in 1 2; do
    ip netns pids "$TWO_HOSTS-$host" | xargs -r kill -KILL || true
    ip netns delete "$TWO_HOSTS-$host" || true
  done 2>/dev/null
}
trap clean_up EXIT

for host in 1 2; do ip netns add "$TWO_HOSTS-$host"; done
ip link add eth0 netns "$TWO_HOSTS-1" type veth peer name eth0 netns "$TWO_HOSTS-2"
for host in 1 2; do
  ip -n "$TWO_HOSTS-$host" address add "$network.$host/24" dev eth0
  ip -n "$TWO_HOSTS-$host" link set lo up
  ip -n "$TWO_HOSTS-$host" link set eth0 up
done
link() { ip netns exec "$TWO_HOSTS-$1" cat "/sys/class/net/eth0/$2"; }
until [[ $(link 1 operstate) == up && $(link 2 operstate) == up ]]; do sleep 0.1; done

# Without UCX_TLS, MPI notices that the hosts share a kernel and bypasses the cable.
status=0
on_host "$network.1" mpiexec.mpich -launcher rsh -launcher-exec "$self" -iface eth0 -genv UCX_TLS tcp,self \
  -hosts "$network.1:$(((ranks + 1) / 2)),$network.2:$((ranks / 2))" -n "$ranks" "$nnlua" "$@" || status=$?
echo "two_hosts: the first host sent $(link 1 statistics/tx_bytes) bytes and received $(link 1 statistics/rx_bytes)" >&2
exit "$status"
