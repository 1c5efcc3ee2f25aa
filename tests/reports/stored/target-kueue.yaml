# Kueue v0.19, unmodified, as a process on loopback; see docs/queueing.md.
version: 1
implementation:
  name: kueue
  organization: Kubernetes SIG Scheduling
  version: ${KUEUE_VERSION}
  url: https://github.com/kubernetes-sigs/kueue
parameters:
  KUEUE_MANAGER:
    description: the binary of Kueue's manager
    path: true
  KUEUE_CONFIG:
    description: the config folder of the same release's source
    path: true
  KUEUE_VERSION:
    description: that release's version, for the reports
    default: v0.19
install:
  - kustomize: ${KUEUE_CONFIG}/default
run:
  process:
    command: ["${KUEUE_MANAGER}", "--config=${files}/config.yaml"]
    ready:
      http: http://127.0.0.1:${port.health}/readyz
  installed:
    deployment: {namespace: kueue-system, name: kueue-controller-manager}
    configuration: pods-ready  # As it is shipped.
# Kueue reads one file, so each configuration repeats how the process is run. Its certificate management cannot be
# turned off outside a pod; under another Service name it leaves the admission webhooks' caBundle alone.
configurations:
  default: &off
    files:
      config.yaml: |
        apiVersion: config.kueue.x-k8s.io/v1beta2
        kind: Configuration
        namespace: kueue-system
        webhook: {host: "${webhook.host}", port: ${port.webhook}, certDir: "${webhook.certs}"}
        health: {healthProbeBindAddress: "127.0.0.1:${port.health}"}
        metrics: {bindAddress: "0"}
        leaderElection: {leaderElect: false}
        internalCertManagement: {enable: true, webhookServiceName: unused-webhook-service}
        clientConnection: {qps: 1000, burst: 2000}
        integrations: {frameworks: [batch/job]}
        featureGates: {VisibilityOnDemand: false, DisableWaitForPodsReady: true}
  pods-ready-off: *off
  pods-ready:
    files:
      config.yaml: |
        apiVersion: config.kueue.x-k8s.io/v1beta2
        kind: Configuration
        namespace: kueue-system
        webhook: {host: "${webhook.host}", port: ${port.webhook}, certDir: "${webhook.certs}"}
        health: {healthProbeBindAddress: "127.0.0.1:${port.health}"}
        metrics: {bindAddress: "0"}
        leaderElection: {leaderElect: false}
        internalCertManagement: {enable: true, webhookServiceName: unused-webhook-service}
        clientConnection: {qps: 1000, burst: 2000}
        integrations: {frameworks: [batch/job]}
        featureGates: {VisibilityOnDemand: false}
        waitForPodsReady: {timeout: 10m, recoveryTimeout: 0s, blockAdmission: false}
  pods-ready-block:
    files:
      config.yaml: |
        apiVersion: config.kueue.x-k8s.io/v1beta2
        kind: Configuration
        namespace: kueue-system
        webhook: {host: "${webhook.host}", port: ${port.webhook}, certDir: "${webhook.certs}"}
        health: {healthProbeBindAddress: "127.0.0.1:${port.health}"}
        metrics: {bindAddress: "0"}
        leaderElection: {leaderElect: false}
        internalCertManagement: {enable: true, webhookServiceName: unused-webhook-service}
        clientConnection: {qps: 1000, burst: 2000}
        integrations: {frameworks: [batch/job]}
        featureGates: {VisibilityOnDemand: false}
        waitForPodsReady: {timeout: 10m, recoveryTimeout: 0s, blockAdmission: true}
  pods-ready-block-timeout:
    files:
      config.yaml: |
        apiVersion: config.kueue.x-k8s.io/v1beta2
        kind: Configuration
        namespace: kueue-system
        webhook: {host: "${webhook.host}", port: ${port.webhook}, certDir: "${webhook.certs}"}
        health: {healthProbeBindAddress: "127.0.0.1:${port.health}"}
        metrics: {bindAddress: "0"}
        leaderElection: {leaderElect: false}
        internalCertManagement: {enable: true, webhookServiceName: unused-webhook-service}
        clientConnection: {qps: 1000, burst: 2000}
        integrations: {frameworks: [batch/job]}
        featureGates: {VisibilityOnDemand: false}
        waitForPodsReady:
          timeout: ${seconds.2}s
          blockAdmission: true
          requeuingStrategy: {backoffBaseSeconds: 600}
  pods-ready-timeout:
    files:
      config.yaml: |
        apiVersion: config.kueue.x-k8s.io/v1beta2
        kind: Configuration
        namespace: kueue-system
        webhook: {host: "${webhook.host}", port: ${port.webhook}, certDir: "${webhook.certs}"}
        health: {healthProbeBindAddress: "127.0.0.1:${port.health}"}
        metrics: {bindAddress: "0"}
        leaderElection: {leaderElect: false}
        internalCertManagement: {enable: true, webhookServiceName: unused-webhook-service}
        clientConnection: {qps: 1000, burst: 2000}
        integrations: {frameworks: [batch/job]}
        featureGates: {VisibilityOnDemand: false}
        waitForPodsReady:
          timeout: ${seconds.3}s
          recoveryTimeout: ${seconds.4}s
          blockAdmission: false
          requeuingStrategy:
            timestamp: Eviction
            backoffBaseSeconds: ${seconds.1}
            backoffMaxSeconds: ${seconds.4}
  pods-ready-limit:
    files:
      config.yaml: |
        apiVersion: config.kueue.x-k8s.io/v1beta2
        kind: Configuration
        namespace: kueue-system
        webhook: {host: "${webhook.host}", port: ${port.webhook}, certDir: "${webhook.certs}"}
        health: {healthProbeBindAddress: "127.0.0.1:${port.health}"}
        metrics: {bindAddress: "0"}
        leaderElection: {leaderElect: false}
        internalCertManagement: {enable: true, webhookServiceName: unused-webhook-service}
        clientConnection: {qps: 1000, burst: 2000}
        integrations: {frameworks: [batch/job]}
        featureGates: {VisibilityOnDemand: false}
        waitForPodsReady:
          timeout: ${seconds.2}s
          blockAdmission: false
          requeuingStrategy:
            timestamp: Creation
            backoffBaseSeconds: ${seconds.1}
            backoffLimitCount: 1
suites:
  queueing:
    features: all
    dialect: {version: v1beta2}
    knownFailures:
      Q-16[4-of-3]:
        reason: >-
          Kueue counts a Job's reclaimable pods from its parallelism, though it reserved quota for the lesser of
          parallelism and completions, so it gives away the quota of a pod that still runs.
        match: 2 of 3 pods are reclaimable
      Q-31:
        reason: >-
          Kueue requeues a reactivated Workload only if the reason of its Requeued condition is exactly Deactivated,
          so one that was deactivated at the backoff limit is never admitted again.
        match: seen "DeactivatedDueToRequeuingLimitExceeded"
