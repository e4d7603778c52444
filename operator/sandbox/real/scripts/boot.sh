#!/bin/sh
# Process 1 of a new machine, while it still sees the host's files. It builds the machine's hardware, and a root
# of its own in which the host's programs are read-only, and then leaves the host's files behind for init.sh.
set -eu
# containerd would pass a stricter mask on to the root folder of each container, where only root could then run.
umask 022

# This is still the host's /proc, so it has the id by which the host knows us.
read -r pid _ </proc/self/stat

while read -r _ _ cgroup; do
  mkdir "$cgroup"
  if [ "$CGROUP_VERSION" = 2 ]; then
    echo "$MEMORY" >"$cgroup/memory.max"
  elif [ -e "$cgroup/memory.limit_in_bytes" ]; then
    echo "$MEMORY" >"$cgroup/memory.limit_in_bytes"
  elif [ -e "$cgroup/cpuset.cpus" ]; then
    for file in cpuset.cpus cpuset.mems; do cat "$cgroup/../$file" >"$cgroup/$file"; done
  fi
  echo 0 >"$cgroup/cgroup.procs"
done <cgroups

# Descriptor 3 is the sandbox's network namespace.
ip link set lo up
ip link add eth0 address "$MAC" type veth peer name "m$pid" netns /proc/self/fd/3
ip address add "$ADDRESS/24" dev eth0
nsenter --net=/proc/self/fd/3 ip link set "m$pid" master machines up
nsenter --net=/proc/self/fd/3 ip route replace "$POD_RANGE" via "$ADDRESS"
exec 3<&-

mkdir root
mount -t tmpfs -o mode=755 root root
cd root
mkdir -p dev/pts dev/shm etc/cni/net.d mnt/volumes opt/bin opt/scripts proc root run/sandbox sys tmp var
chmod 1777 tmp dev/shm

# The file is sparse, and has no name once it is mounted, so its blocks go with the loop device.
truncate -s "$DISK" ../disk
mkfs.ext4 -qF -m0 -i 65536 -O ^has_journal,^resize_inode -E lazy_itable_init=1,nodiscard ../disk
mount -o loop,noinit_itable ../disk var
rm ../disk
mkdir -p var/lib/kubelet/plugins_registry var/log var/manifests var/tmp
ln -s /run var/run

bind_read_only() {
  mkdir -p "$(dirname ".$2")"
  if [ -d "$1" ]; then mkdir -p ".$2"; else touch ".$2"; fi
  mount --bind -o ro "$1" ".$2"
}
for folder in /usr /bin /sbin /lib /lib64 /etc/alternatives /etc/ld.so.cache; do
  if [ -L "$folder" ]; then cp -P "$folder" ".$folder"; elif [ -e "$folder" ]; then bind_read_only "$folder" "$folder"; fi
done
while read -r source && read -r target; do bind_read_only "$source" "$target"; done <../mounts
mount --bind ../node run/sandbox
mount --bind "$VOLUMES" mnt/volumes
install -m 755 "$SCRIPTS"/init.sh "$SCRIPTS"/runc.sh opt/scripts
for name in iptables iptables-save iptables-restore; do
  printf '#!/bin/sh\nexec /opt/bin/xtables-nft-multi %s "$@"\n' "$name" >"opt/bin/$name"
  chmod 755 "opt/bin/$name"
done

echo "$NAME" >/proc/sys/kernel/hostname
echo 'root:x:0:0:root:/root:/bin/sh' >etc/passwd
echo 'root:x:0:' >etc/group
printf '127.0.0.1 localhost\n%s %s\n' "$ADDRESS" "$NAME" >etc/hosts
tr -d - </proc/sys/kernel/random/uuid >etc/machine-id
touch etc/resolv.conf
[ ! -e /etc/os-release ] || cat /etc/os-release >etc/os-release

for device in null zero full random urandom tty kmsg; do cp -a "/dev/$device" dev; done
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin && ln -s fd/1 dev/stdout && ln -s fd/2 dev/stderr

# Of the kernel's settings, only the network's are the machine's own. The kubelet insists on the values below, and
# is shown them in plain files.
mount -t proc proc proc
mount --bind proc/sys/net proc/sys/net
mount --rbind proc/sys proc/sys
mount -o remount,bind,ro proc/sys
mkdir -p run/hardware/cpu
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p run/hardware)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "proc/sys/${setting%=*}"
done
echo 1 >proc/sys/net/ipv4/ip_forward

# The kubelet reads the machine's size from these.
sed "s/^MemTotal:.*/MemTotal: $((MEMORY / 1024)) kB/" /proc/meminfo >run/hardware/meminfo
mount --bind run/hardware/meminfo proc/meminfo
mount -t sysfs -o ro sysfs sys
for list in online possible present; do echo "0-$((CPUS - 1))" >"run/hardware/cpu/$list"; done
for cpu in $(seq 0 $((CPUS - 1))); do
  mkdir -p "run/hardware/cpu/cpu$cpu/topology"
  echo "$cpu" >"run/hardware/cpu/cpu$cpu/topology/core_id"
  echo 0 >"run/hardware/cpu/cpu$cpu/topology/physical_package_id"
done
mount --bind run/hardware/cpu sys/devices/system/cpu
for folder in sys/devices/system/node sys/kernel/mm/hugepages; do
  [ ! -d "$folder" ] || mount -t tmpfs hidden "$folder"
done

cp ../cgroups run/hardware/cgroups
echo "$pid" >../pid
mkdir host
pivot_root . host
cd /
umount -l /host
rmdir /host
mount --make-rshared /
PATH=/opt/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root exec unshare --cgroup /opt/scripts/init.sh
