#!/bin/sh
# The whole life of one machine, on the host, in the machine's folder.
#
# The machine runs until standard input closes, which the kernel does however the sandbox ends. Its processes, mounts,
# loop device and links then go with its namespaces. Cgroups do not, so this script outlives it to remove them.
set -u

remove_cgroups() {
  while read -r _ _ cgroup; do
    for _ in $(seq 100); do
      [ -d "$cgroup" ] || break
      # A task that runc had frozen cannot end.
      find "$cgroup" -name freezer.state -exec sh -c 'echo THAWED >"$1"' sh {} \;
      find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.2
    done
  done <cgroups
}

# The pipe to the log may close first, and a signal to this group is meant for the machine.
trap : HUP INT TERM PIPE
unshare --mount --net --uts --ipc --pid --fork --kill-child --propagation private sh "$SCRIPTS/boot.sh"
status=$?
remove_cgroups
rm -rf disk root pid node/secrets
exit $status
