#!/usr/bin/env bash
# Tries the tarball and the wheel in build/ as the user nobody, on a Debian release without the build's packages.
# The tarball gets the smallest system that there is. The wheel also gets Python and the packages it depends on.
#
#   tools/packaging/bare_user.sh bookworm|trixie [MIRROR]
#
# Needs root. The two roots are kept for the next run.
set -euo pipefail
cd "$(dirname "$0")/../.."

release=${1:?Usage: ./dev bare-user bookworm|trixie [MIRROR]}
roots=${XDG_CACHE_HOME:-$HOME/.cache}/lockstep/roots
bare=$roots/$release-bare
with_python=$roots/$release-python

# With namespaces of its own, its /proc and its processes end with it.
inside() {
  unshare --pid --fork --kill-child --mount-proc="$2/proc" chroot --userspec="$1" "$2" \
    env -i HOME=/tmp PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive "${@:3}"
}

try() {
  install --mode=644 "$2" tools/packaging/check.sh "$1/tmp"
  inside nobody:nogroup "$1" bash /tmp/check.sh "/tmp/${2##*/}"
}

if [[ ! -d $bare ]]; then
  mkdir -p "$roots"
  debootstrap --variant=minbase "$release" "$bare.partial" "${@:2}"
  mv "$bare.partial" "$bare"
fi
try "$bare" build/lockstep-*.tar.gz

[[ -d $with_python ]] || cp -a "$bare" "$with_python"
inside root:root "$with_python" apt-get install -y -qq --no-install-recommends -o Dpkg::Use-Pty=0 \
  python3-venv python3-pandas python3-matplotlib python3-jinja2 >/dev/null
try "$with_python" build/lockstep-*.whl
