apiVersion: kubeproof.dev/v1
kind: ConformanceReport
date: '2026-12-31T20:56:15Z'
run: 9dea68
kubeproof: 0.2.0
result: success
implementation:
  project: kubeproof-operator
  version: 0.2.0
  runAs: process
  digest: sha256:1dc8cd6a3e4216cc36eaf9e8261aceb92bd7d3af9a3a6c45f9f3e2504dbdbeba
cluster:
  kind: local
  kubernetesVersion: v1.34.3
  nodes: simulated
suites:
- name: broadcastjob
  version: 0.2.0
  catalogue: sha256:9c3e6f167d07f83646d21afc873b6474ec4b32bba49a012b1f85a312ba2a3355
  result: success
  core:
    result: success
    statistics:
      passed: 30
      failed: 0
      skipped: 0
  extended:
    result: success
    statistics:
      passed: 11
      failed: 0
      skipped: 0
    supportedFeatures:
    - foreign-pods
    - live-edits
    - node-loss
    - paused-deadline
    - pod-quota
    - resource-fit
    - restart
    - strict-admission
    unsupportedFeatures: []
