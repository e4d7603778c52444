# What a machine is made of. A change here replaces the nodes of every pool that uses it.
apiVersion: poolwright.dev/v1
kind: NodeTemplate
metadata:
  name: default
spec:
  disks:
    - size: 20Gi
