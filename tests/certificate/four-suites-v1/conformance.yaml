apiVersion: kubeproof.dev/v1
kind: ConformanceReport
date: '2026-12-26T20:13:58Z'
run: ca66bb
kubeproof: 0.1.0
result: success
implementation:
  project: kubeproof-operator
  version: 0.1.0
  runAs: process
  digest: sha256:7a55c5b73181dce5500cb78450bd9797eb0209a01025cd0e18fea969218a0213
cluster:
  kind: local
  kubernetesVersion: v1.34.3
  nodes: simulated
timeouts:
  scale: 3.0
  overrides: {}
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
- name: training
  version: 0.1.0
  catalogue: sha256:0c06556e1892dff261a89e19e5d40a0428058f04ee055a84a690550b7e7298a7
  result: success
  core:
    result: success
    statistics:
      passed: 48
      failed: 0
      skipped: 0
  extended:
    result: success
    statistics:
      passed: 38
      failed: 0
      skipped: 0
    supportedFeatures:
    - addressing
    - adoption
    - dynamic-workers
    - evaluator
    - failed-pod-replacement
    - gang-scheduling
    - managed-by
    - no-nudge
    - partial-retry
    - pod-loss
    - pytorch-environment
    - release
    - restart
    - start-order
    - stray-pods
    - suspend
    - template-validation
    - torchrun
    - validation
    - worker-leader
    - workload-selection
    unsupportedFeatures: []
- name: queueing
  version: 0.1.0
  catalogue: sha256:2c76f854d1fe66b34823cb8431f48708fc423049223e53631a16c55305622041
  result: success
  core:
    result: success
    statistics:
      passed: 31
      failed: 0
      skipped: 0
  extended:
    result: success
    statistics:
      passed: 9
      failed: 0
      skipped: 0
    supportedFeatures:
    - backoff-limit
    - reactivation
    - reclaimable-pods
    - recovery-timeout
    - requeue-order
    - restart
    - stop-policy
    unsupportedFeatures: []
- name: scheduling
  version: 0.1.0
  catalogue: sha256:594934bb1891777bfc4b9fc0d95ad0c411f7aa401416221976ec21591c1b63e8
  result: success
  core:
    result: success
    statistics:
      passed: 16
      failed: 0
      skipped: 0
