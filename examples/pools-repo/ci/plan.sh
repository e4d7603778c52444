#!/bin/sh
# Plans pools/ against the commit $1, for each cluster that has a branch snapshots/NAME.
# Writes plans/NAME.json and plan.md. Exits 3, after writing them, if a plan fails a check of $FAIL_ON.
set -eu
base=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
rm -rf plans plan.md
mkdir plans
status=0

poolwright validate pools
git fetch --quiet origin '+refs/heads/snapshots/*:refs/remotes/origin/snapshots/*'
clusters=$(git for-each-ref --format='%(refname:lstrip=4)' 'refs/remotes/origin/snapshots/*')
for cluster in $clusters; do
  git show "refs/remotes/origin/snapshots/$cluster:snapshot.json" >"$scratch/$cluster.json"
  poolwright plan pools --base "$base" --snapshot "$scratch/$cluster.json" -o json \
    --fail-on "${FAIL_ON:-blocked,unschedulable}" >"plans/$cluster.json" || status=$?
  [ "$status" -ne 1 ] || { rm -rf plans; exit 1; }
done
# With no snapshot, a plan still names the pools that would roll.
[ -n "$clusters" ] || poolwright plan pools --base "$base" -o json >plans/pools.json

poolwright merge-plans plans/*.json >plan.md
exit "$status"
