#!/bin/sh
# The whole life of one machine, on the host, in the machine's folder.
#
# The machine runs until standard input closes, which the kernel does however the sandbox ends. Its processes, mounts,
# loop device and links then go with its namespaces. Cgroups do not, so this script outlives it to remove them.
set -u

# Read now, as the folder may be deleted before the machine has ended.
cgroups=$(cut -d ' ' -f 3- cgroups)

for_each_cgroup() {
  printf '%s\n' "$cgroups" | while read -r cgroup; do "$1" "$cgroup"; done
}

thaw() {
  find "$1" -name freezer.state -exec sh -c 'echo THAWED >"$1"' sh {} \;
}

remove() {
  for _ in $(seq 100); do
    [ -d "$1" ] || break
    find "$1" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.2
  done
}

# With cgroup v1, a task that runc has frozen cannot be killed, and process 1 waits for it as it ends. By then process 1
# has given up its root.
thaw_at_the_end() {
  trap 'kill $!; wait; exit' TERM
  pid=
  while kill -0 $$; do
    [ -n "$pid" ] || read -r pid <pid
    [ -z "$pid" ] || [ -e "/proc/$pid/root" ] || for_each_cgroup thaw
    sleep 2 &
    wait $!
  done
}

thaw_at_the_end 2>/dev/null 3<&- &
# The pipe to the log may close first, and a signal to this group is meant for the machine.
trap : HUP INT TERM PIPE
unshare --mount --net --uts --ipc --pid --fork --kill-child --propagation private sh "$SCRIPTS/boot.sh"
status=$?
kill $!
wait
for_each_cgroup remove
rm -rf disk root pid node/secrets
exit $status
