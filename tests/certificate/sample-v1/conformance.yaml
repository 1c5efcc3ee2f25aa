apiVersion: kubeproof.dev/v1
kind: ConformanceReport
date: '2026-12-25T17:34:02Z'
run: 4c8dff
kubeproof: 0.1.0
result: success
implementation:
  project: kubeproof-operator
  version: 0.1.0
  runAs: process
  digest: sha256:25a79fec91aed58794edb56c8ddf4ca36ede41fae1d827e315cb4826f18df76c
cluster:
  kind: local
  kubernetesVersion: v1.34.3
  nodes: simulated
timeouts:
  scale: 1.0
  overrides:
    reaction: 40.0
suites:
- name: broadcastjob
  version: 0.1.0
  catalogue: sha256:ebf5d30a0d66e52e3b0a493c5018326de8e8026c33549ae61655dad8f793814b
  result: success
  core:
    result: success
    statistics:
      passed: 27
      failed: 0
      skipped: 0
  extended:
    result: success
    statistics:
      passed: 9
      failed: 0
      skipped: 0
    supportedFeatures:
    - foreign-pods
    - live-edits
    - node-loss
    - paused-deadline
    - resource-fit
    - restart
    - strict-admission
    unsupportedFeatures: []
