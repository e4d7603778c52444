#!/bin/sh
# Runs in a new network namespace, which has no link to the host. Makes the bridge that joins the machines, and
# then becomes the command that it is given.
set -eu

ip link set lo up
ip link add machines address 02:00:00:00:00:01 type bridge
ip address add "$GATEWAY/24" dev machines
ip address add "$DNS/32" dev machines
ip link set machines up
echo 1 >/proc/sys/net/ipv4/ip_forward
exec "$@"
