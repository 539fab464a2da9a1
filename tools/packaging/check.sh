#!/usr/bin/env bash
# Installs the tarball or the wheel into a scratch folder, and uses it as a new user would. It reaches no
# package index, so the wheel takes pandas, matplotlib and Jinja2 from the system's Python.
#
#   tools/packaging/check.sh FILE
set -euo pipefail

package=$(realpath "$1")
scratch=$(mktemp -d -t 'lockstep check.XXXXXX')
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset LOCKSTEP LOCKSTEP_PYTHON PYTHONPATH

if [[ $package == *.whl ]]; then
  /usr/bin/python3 -m venv --system-site-packages environment
  environment/bin/python -m pip install --quiet --no-index "$package"
  lockstep=$scratch/environment/bin/lockstep
  examples=$(environment/bin/python -c 'import lockstep; print(lockstep.EXAMPLES)')
  prefix=$examples/../bundle
else
  tar --extract --strip-components=1 --file "$package"
  ln -s bin/lockstep link
  lockstep=$scratch/link
  examples=$scratch/share/lockstep/examples
  prefix=$scratch
fi

# A machine that has the build's packages could hide a library, or shfmt, that the package lacks.
if ldd "$prefix/bin/lockstep" | grep -F '=>' | grep -vF "$scratch" | grep -vE 'lib(c|m|gcc_s|stdc\+\+)\.so'; then
  echo "$1 lacks these libraries." >&2
  exit 1
fi
PATH=/nowhere "$lockstep" import "$examples/own-launch/train.sbatch" --set cluster.gpu=h100-sxm >imported.json
for library in "$prefix"/lib/lockstep/*; do
  grep -qF "${library##*/}" "$prefix/share/doc/lockstep/notices/README"
done

"$lockstep" run "$examples/llama3-405b-16k.json" | grep 'Step time'
"$lockstep" sweep - --vary cluster.gpus=64,128 --out sweep <"$examples/llama3-8b-1k.json" | grep '2 of 2 points'
if [[ $package == *.whl ]]; then
  PATH=/nowhere "$lockstep" plot sweep | grep report.html
  environment/bin/python - <<'PYTHON'
import lockstep

headline = lockstep.EXAMPLES / "llama3-405b-16k.json"
table = lockstep.sweep(headline, vary={"cluster.gpus": [8192, 16384]})
assert table["step.time_s"][1] == lockstep.run(headline)["step"]["time_s"]
print("Drew", *lockstep.plot(table, out="drawn"))
PYTHON
  test -s drawn/plots/scaling.png
fi
echo "${package##*/} works for $(id -un)."
