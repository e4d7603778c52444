#!/bin/sh
# Stands between containerd and runc, for the fault PodsFail: every container of a workload then exits at once.
# The containers of DaemonSet pods and static pods run, so that the node opens.

bundles=/run/containerd/io.containerd.runtime.v2.task/k8s.io

is_workload() {
  grep -q '"io.kubernetes.cri.container-type":"container"' "$bundles/$1/config.json" || return
  sandbox=$(sed 's/.*"io.kubernetes.cri.sandbox-id":"\([0-9a-f]*\)".*/\1/' "$bundles/$1/config.json")
  pod=$(ctr -n k8s.io containers info "$sandbox")
  # Only a DaemonSet gives its pods this label, and only a static pod has a uid with no dashes.
  ! echo "$pod" | grep -Eq '"pod-template-generation"|"io.kubernetes.pod.uid": "[0-9a-f]*"'
}

if [ "$1" = crash-workloads ]; then
  for bundle in "$bundles"/*/; do
    id=$(basename "$bundle")
    if [ -d "$bundle" ] && is_workload "$id"; then ctr -n k8s.io tasks kill --signal KILL "$id"; fi
  done
  exit
fi

read -r fault </run/fault
case "$fault $*" in
"PodsFail "*" create "*)
  for id; do :; done
  # Of a field that is given twice, runc takes the last.
  if is_workload "$id"; then sed -i 's/,"cwd":/,"args":["false"],"cwd":/' "$bundles/$id/config.json"; fi
  ;;
esac
exec runc "$@"
