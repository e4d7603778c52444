#!/bin/sh
# Process 1 of a machine. It runs containerd, the template's script, kube-proxy and the kubelet, and takes one command
# on each line of standard input. The machine ends when that closes. Settings and logs are in /run/sandbox.
set -eu
cd /run/sandbox

if [ "$CGROUP_VERSION" = 2 ]; then
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  # A cgroup that hands its controllers down may hold no process.
  mkdir /sys/fs/cgroup/system
  echo 0 >/sys/fs/cgroup/system/cgroup.procs
  sed 's/\([^ ]\+\)/+\1/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
else
  mount -t tmpfs cgroups /sys/fs/cgroup
  while read -r folder controllers _; do
    mkdir "/sys/fs/cgroup/$folder"
    mount -t cgroup -o "$controllers" cgroup "/sys/fs/cgroup/$folder"
  done </run/hardware/cgroups
fi
set +e

set_fault() {
  echo "$1" >/run/fault
  if [ "$1" = NeverJoins ]; then
    ip link set eth0 down
  else
    ip link set eth0 up
    ip route replace default via "$GATEWAY"
  fi
  if [ "$1" = NotReady ]; then
    rm -f /etc/cni/net.d/10-sandbox.conflist
  elif [ ! -e /etc/cni/net.d/10-sandbox.conflist ]; then
    # containerd reloads when a file is written, and not when one is moved in.
    cp cni.json /etc/cni/net.d/10-sandbox.conflist
  fi
  if [ "$1" = KubeletStopped ]; then busybox killall -q kubelet; fi
  if [ "$1" = PodsFail ]; then /opt/scripts/runc.sh crash-workloads; fi
}

import_images() {
  for archive in /opt/images/*; do
    gzip -dcf "$archive" | ctr -n k8s.io images import - || echo "Could not import $archive"
  done
}

# As systemd would, this starts a program again whenever it ends.
keep_running() {
  while :; do
    [ "$1 $(cat /run/fault)" = 'kubelet KubeletStopped' ] || "$@" >>"$1.log" 2>&1
    sleep 1
  done
}

start() {
  sleep "$BOOT_SECONDS" &
  booting=$!
  keep_running containerd --config containerd.toml &
  until [ -S /run/containerd/containerd.sock ]; do sleep 0.1; done
  import_images
  # As with cloud-init, a script that fails does not keep the kubelet from starting.
  if [ -e secrets/script ]; then
    install -m 700 secrets/script /run/script
    (cd / && /run/script) >script.log 2>&1 || echo "The script ended with exit code $?"
  fi
  wait $booting
  keep_running kube-proxy --kubeconfig /run/sandbox/secrets/kube-proxy.kubeconfig --hostname-override "$NAME" \
    --cluster-cidr "$CLUSTER_RANGE" --oom-score-adj "$(cat /proc/self/oom_score_adj)" --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0 &
  keep_running kubelet --config kubelet.json --hostname-override "$NAME" --node-ip "$ADDRESS" \
    --bootstrap-kubeconfig secrets/bootstrap.kubeconfig --kubeconfig /var/lib/kubelet/kubeconfig \
    --node-labels "$NODE_LABELS"
}

take_commands() {
  while read -r command argument; do
    case $command in
    fault) set_fault "$argument" </dev/null ;;
    import-images) import_images </dev/null & ;;
    esac
  done
}

set_fault "$FAULT"
start </dev/null &
# While it waits, process 1 also reaps the machine's orphans.
exec 3<&0
take_commands <&3 &
wait $!
