apiVersion: v2
name: poolwright
description: Node capacity for Kubernetes, changed by pull request
type: application
version: 0.1.0
appVersion: 0.1.0
# The suffix admits versions such as v1.34.1-eks-1234.
kubeVersion: '>=1.30.0-0'
