#!/bin/sh
# Plans pools/ against the commit $1, for each cluster that has a branch snapshots/NAME. NAME may have slashes.
# Writes plans/NAME.json and plan.md. Exits 3, after writing them, if a plan fails a check of $FAIL_ON.
# Exits 1, and writes neither, if a snapshot cannot be used or a NAME in $CLUSTERS has no branch.
# A cluster that also has a branch traces/NAME gets a replay, in plans/replays/NAME.json and in plan.md. If a replay
# fails, the rest is written and the script exits 1.
set -eu
base=$1
checks=${FAIL_ON:-blocked,unschedulable}
refs=refs/remotes/origin/snapshots
traces=refs/remotes/origin/traces
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
rm -rf plans plan.md
mkdir "$scratch/plans" "$scratch/snapshots"
status=0

fail() {
  printf '%s\n' "$1" >&2
  exit 1
}

# A branch's name has no ~, so no two names give the same file.
file_of() {
  printf '%s.json' "$1" | tr / '~'
}

# plan FILE FLAG... succeeds if the plan was written, even one that fails a check.
plan() {
  output=$scratch/plans/$1
  shift
  code=0
  poolwright plan pools --base "$base" -o json "$@" >"$output" || code=$?
  [ "$code" -ne 3 ] || status=3
  [ "$code" -eq 0 ] || [ "$code" -eq 3 ]
}

# replay NAME FILE takes its prices from the cluster's snapshot, and leaves no file unless it succeeds.
replay() {
  git cat-file blob "$traces/$1:trace.jsonl" >"$scratch/trace.jsonl" &&
    poolwright replay pools --base "$base" --trace "$scratch/trace.jsonl" --catalog "$scratch/snapshots/$2" \
      -o json >"$scratch/replay.json" &&
    mkdir -p "$scratch/plans/replays" &&
    mv "$scratch/replay.json" "$scratch/plans/replays/$2"
}

poolwright validate pools

# --prune drops the deleted branches that a reused checkout remembers. Without --update-shallow, Git skips the
# branches of a shallow mirror and still succeeds.
git fetch --quiet --prune --update-shallow origin "+refs/heads/snapshots/*:$refs/*" "+refs/heads/traces/*:$traces/*" ||
  fail 'Cannot fetch the snapshots from origin.'
for name in ${CLUSTERS:-}; do
  git show-ref --verify --quiet "$refs/$name" || fail "origin has no branch snapshots/$name, which CLUSTERS names."
done

# A prefix matches at any depth, where * stops at a slash. A branch's name has no space, colon or wildcard.
branches=$(git for-each-ref --format='%(objectname):%(refname:lstrip=4)' "$refs/")
for branch in $branches; do
  name=${branch#*:}
  file=$(file_of "$name")
  git cat-file blob "${branch%%:*}:snapshot.json" >"$scratch/snapshots/$file" ||
    fail "Cannot read snapshot.json on the branch snapshots/$name."
  plan "$file" --snapshot "$scratch/snapshots/$file" --fail-on "$checks" ||
    fail "Cannot plan with the branch snapshots/$name."
done

if [ -z "$branches" ]; then
  echo 'origin has no branch snapshots/NAME, so of the checks only pool-removed can be made.' >&2
  case ",$checks," in
    *,pool-removed,*) set -- --fail-on pool-removed ;;
    *) set -- ;;
  esac
  plan pools.json "$@" || fail 'Cannot plan without a snapshot.'
fi

set -- "$scratch"/plans/*.json
for name in $(git for-each-ref --format='%(refname:lstrip=4)' "$traces/"); do
  file=$(file_of "$name")
  if [ ! -f "$scratch/snapshots/$file" ]; then
    echo "The branch traces/$name has no branch snapshots/$name to take prices from." >&2
    status=1
  elif replay "$name" "$file"; then
    set -- "$@" "$scratch/plans/replays/$file"
  else
    echo "Cannot replay trace.jsonl of the branch traces/$name." >&2
    status=1
  fi
done

poolwright merge-plans "$@" >"$scratch/plan.md"
mv "$scratch/plans" "$scratch/plan.md" .
exit "$status"
