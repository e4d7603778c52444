apiVersion: v2
name: poolwright
description: Node capacity for Kubernetes, changed by pull request
type: application
version: 0.1.0
appVersion: 0.1.0
