version: 1
implementation:
  name: kubeproof-operator
  version: "0.1.0"
parameters:
  KUBEPROOF_BASE_IMAGE:
    description: an image with Python 3.11 or later, to build the operator's image on
    default: python:3.11-slim
  KUBEPROOF_WHEELS:
    description: a folder of wheels for the base image's Python, to build without a network
    default: ""
    path: true
install:
  - manifests: manifests
  - manifests: training/volcano-stand-in.yaml
run:
  process:
    command:
      - ${python}
      - -P
      - -m
      - kubeproof_operator
      - --health-address=127.0.0.1:${port.health}
      - --webhook-host=${webhook.host}
      - --webhook-port=${port.webhook}
      - --webhook-certs=${webhook.certs}
    artifact: .
    serviceAccount: {namespace: kubeproof-system, name: kubeproof-operator}
    ready:
      http: http://127.0.0.1:${port.health}/readyz
  pods:
    deployment: {namespace: kubeproof-system, name: kubeproof-operator}
    build:
      - ${python}
      - -P
      - -m
      - kubeproof_operator.image
      - ${image}
      - --base=${KUBEPROOF_BASE_IMAGE}
      - --wheels=${KUBEPROOF_WHEELS}
  installed:
    deployment: {namespace: kubeproof-system, name: kubeproof-operator}
configurations:
  volcano: {args: [--gang-scheduler-name=volcano]}
  start-order: {args: [--start-in-order]}
  tfjob-only: {args: [--workloads=TFJob]}
  pods-ready-off: {}
  pods-ready:
    args: &configured ["--queueing-config=${files}/queueing.yaml"]
    files:
      queueing.yaml: |
        apiVersion: config.kueue.x-k8s.io/v1beta2
        kind: Configuration
        waitForPodsReady: {timeout: 10m, recoveryTimeout: 0s, blockAdmission: false}
  pods-ready-block:
    args: *configured
    files:
      queueing.yaml: |
        apiVersion: config.kueue.x-k8s.io/v1beta2
        kind: Configuration
        waitForPodsReady: {timeout: 10m, recoveryTimeout: 0s, blockAdmission: true}
  pods-ready-block-timeout:
    args: *configured
    files:
      queueing.yaml: |
        apiVersion: config.kueue.x-k8s.io/v1beta2
        kind: Configuration
        waitForPodsReady:
          timeout: ${seconds.2}s
          blockAdmission: true
          requeuingStrategy: {backoffBaseSeconds: 600}
  pods-ready-timeout:
    args: *configured
    files:
      queueing.yaml: |
        apiVersion: config.kueue.x-k8s.io/v1beta2
        kind: Configuration
        waitForPodsReady:
          timeout: ${seconds.3}s
          recoveryTimeout: ${seconds.4}s
          blockAdmission: false
          requeuingStrategy:
            timestamp: Eviction
            backoffBaseSeconds: ${seconds.1}
            backoffMaxSeconds: ${seconds.4}
  pods-ready-limit:
    args: *configured
    files:
      queueing.yaml: |
        apiVersion: config.kueue.x-k8s.io/v1beta2
        kind: Configuration
        waitForPodsReady:
          timeout: ${seconds.2}s
          blockAdmission: false
          requeuingStrategy:
            timestamp: Creation
            backoffBaseSeconds: ${seconds.1}
            backoffLimitCount: 1
suites:
  broadcastjob:
    features: all
  training:
    features: all
  queueing:
    features: all
  scheduling: {}
