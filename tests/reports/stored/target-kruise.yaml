# OpenKruise v1.9, unmodified. Its webhook server listens on every interface and has no flag to narrow that,
# so on a shared network run kubeproof inside a network namespace; see docs/targets.md.
version: 1
implementation:
  name: kruise
  organization: OpenKruise
  version: ${KRUISE_VERSION}
  url: https://github.com/openkruise/kruise
parameters:
  KRUISE_MANAGER:
    description: the kruise-manager binary
    path: true
  KRUISE_CONFIG:
    description: the config folder of the same release's source
    path: true
  KRUISE_VERSION:
    description: that release's version, for the reports
    default: v1.9
install:
  - kustomize: ${KRUISE_CONFIG}/default
    omit: [Secret/kruise-webhook-certs]  # An empty placeholder, for the certificate below.
run:
  process:
    command:
      - ${KRUISE_MANAGER}
      # Takes kubeproof's certificate from the Secret, and leaves the webhook configurations as they are.
      - --feature-gates=EnableExternalCerts=true,KruiseDaemon=false
      - --enable-leader-election=false
      - --enable-pprof=false
      - --metrics-addr=0
      - --protection-log-path=${files}  # Otherwise /log.
      - --health-probe-addr=127.0.0.1:${port.health}
      - --rest-config-qps=1000
      - --rest-config-burst=2000
    env:
      WEBHOOK_PORT: ${port.webhook}
      WEBHOOK_CERT_DIR: ${files}/certs
    certificateSecret: {namespace: kruise-system, name: kruise-webhook-certs}
    ready:
      http: http://127.0.0.1:${port.health}/readyz
      # /readyz covers only the webhooks.
      log: '"Starting workers".*broadcastjob-controller'
  installed:
    deployment: {namespace: kruise-system, name: kruise-controller-manager}
suites:
  broadcastjob:
    features: all
