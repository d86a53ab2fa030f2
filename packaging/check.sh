#!/usr/bin/env bash
# Tries the committed tree as a newcomer would, as an ordinary user in minimal Debian roots. It needs root, mmdebstrap
# and Debian's archive. The roots are kept in FOLDER, and FOLDER/minimal is used again if it is there.
#   packaging/check.sh FOLDER [OPTIONS OF ./run test]
set -euo pipefail
if (($# == 0 || EUID != 0)); then
  echo "usage, as root: $0 FOLDER [OPTIONS OF ./run test]" >&2
  exit 2
fi
home=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
work=$(realpath -m -- "$1")
shift

step() { printf '\n== %s\n' "$*"; }

# new_root: a copy of the minimal root, with a user who may sudo, in $root.
new_root() {
  root=$(mktemp -d "$work/root.XXXXXX")
  cp -a "$work/minimal/." "$root"
  chroot "$root" useradd --create-home --uid 1000 user
  echo 'user ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
  cp /etc/hosts "$root/etc/hosts"
}

# as_user COMMAND [ARGUMENT...]: a shell command in the user's home. The mounts end with it.
as_user() {
  # shellcheck disable=SC2016 # for the inner shell
  unshare --mount sh -ec 'for tree in proc sys dev; do mount --rbind "/$tree" "$0/$tree"; done
    exec chroot --userspec=user:user "$0" "$@"' "$root" \
    env -i --chdir=/home/user HOME=/home/user PATH=/usr/local/bin:/usr/bin:/bin bash -lec "$1" bash "${@:2}"
}

# demo NNLUA: the demo must end with a score, from a folder that has nothing of nnlua's.
demo() { as_user "mkdir elsewhere && cd elsewhere && $1 reid_center >log && grep ' mAP: ' log | tail -n 1 | grep ."; }

mkdir -p "$work"
[[ -d $work/minimal ]] || mmdebstrap --variant=apt --include=sudo bookworm "$work/minimal"

step "the README's commands, in a fresh clone"
new_root
git clone --quiet "file://$home" "$root/home/user/nnlua"
chown -R 1000:1000 "$root/home/user/nnlua"
as_user 'cd nnlua && ./run reid_center'
# shellcheck disable=SC2016
as_user 'cd nnlua && ./run test "$@"' "$@"

step "an installation that has moved, with the clone deleted"
as_user 'cd nnlua && ./run install ~/first && ./run package'
cp "$root"/home/user/nnlua/build/nnlua_*.deb "$work/nnlua.deb"
as_user 'rm -rf nnlua && mv first "second place"'
demo '../second\ place/bin/nnlua'
as_user 'mpiexec -n 2 second\ place/bin/nnlua -e "assert(dist.world:allreduce(1) == 2)"'

step "the package, in a root with no compiler"
new_root
cp "$work/nnlua.deb" "$root/tmp"
as_user 'sudo apt-get update -qq && sudo apt-get install -qq -y --no-install-recommends /tmp/nnlua.deb lua5.4 >/dev/null'
demo nnlua
as_user 'lua5.4 -e "require [[nnlua]].globals() for _, m in ipairs {[[sys.zip]], [[sys.download]], [[matfile.matio]]} do
  require(m) end assert(torch.ones(3):sum() == 3)"'
as_user 'sudo apt-get purge -qq -y nnlua >/dev/null && [[ ! -e /usr/share/nnlua && ! -e /usr/lib/nnlua ]]'
step "all passed"
