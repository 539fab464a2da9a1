#!/usr/bin/env bash
# Checks the README's two commands, and then the Debian package, on a Debian release with nothing installed.
#
#   tools/bare_root.sh bookworm|trixie [MIRROR]
#
# Needs root. It checks the last commit. The root is kept, so that a second run builds only what changed;
# delete it to start bare again.
set -euo pipefail
cd "$(dirname "$0")/.."

release=${1:?Usage: ./dev bare-root bookworm|trixie [MIRROR]}
root=${XDG_CACHE_HOME:-$HOME/.cache}/lockstep/roots/$release
checkout=/root/lockstep

if [[ ! -d $root ]]; then
  mkdir -p "$(dirname "$root")"
  debootstrap --variant=minbase "$release" "$root.partial" "${@:2}"
  mv "$root.partial" "$root"
fi
[[ -d $root$checkout ]] || git init --quiet "$root$checkout"
git -C "$root$checkout" fetch --quiet "$PWD" HEAD
git -C "$root$checkout" checkout --quiet --force --detach FETCH_HEAD

# With namespaces of its own, its /proc and its processes end with it.
unshare --pid --fork --kill-child --mount-proc="$root/proc" chroot "$root" \
  env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive bash -euc "
    cd $checkout
    ./dev run
    ./dev test
    ./dev package
    apt-get install -y -qq --reinstall --no-install-recommends ./build/lockstep_*.deb
    tools/check_install.sh /usr
  "
echo "Lockstep builds, passes its tests and installs on $release. The root is $root."
