apiVersion: v2
name: wharfinger
description: A GitOps controller for Kubernetes that is safe around operators
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
