apiVersion: poolwright.dev/v1
kind: NodeTemplate
metadata:
  name: default
spec:
  disks:
    - size: 20Gi
