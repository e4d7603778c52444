#!/usr/bin/env bash
# Runs the unit and integration tests, the simulation and the other searches on the current LTS line of Node,
# or on the major version given, from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/.."

major=${1:-26}
if [[ ! $major =~ ^[0-9]+$ ]]; then
  echo "error: $major is no major version of Node; give one such as 24" >&2
  exit 1
fi

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/poolwright/node-$major
# Written last, so that an install which was cut short is made again.
if [[ ! -e $prefix/installed ]]; then
  if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
    echo "error: Node $major comes from conda-forge; put micromamba, mamba or conda on PATH" >&2
    exit 1
  fi
  rm -rf "$prefix"
  "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "nodejs=$major"
  touch "$prefix/installed"
fi

# Only node goes on PATH: the environment has programs, such as openssl, that would hide the usual ones.
mkdir -p "$prefix/only-node"
ln -sf ../bin/node "$prefix/only-node/node"
export PATH=$prefix/only-node:$PATH
echo "Node $(node --version)"
npm run -s build:quick
exec npx mocha --parallel --jobs 2 test/search test/integration test/simulation test/unit
