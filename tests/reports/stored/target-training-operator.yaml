# Kubeflow's training-operator v1.9, unmodified. Its webhook server listens on every interface and has no flag to
# narrow that, so on a shared network run kubeproof inside a network namespace; see docs/training.md.
version: 1
implementation:
  name: training-operator
  organization: Kubeflow
  version: ${TRAINING_OPERATOR_VERSION}
  url: https://github.com/kubeflow/training-operator
parameters:
  TRAINING_OPERATOR:
    description: the training-operator binary
    path: true
  TRAINING_OPERATOR_MANIFESTS:
    description: the manifests folder of the same release's source
    path: true
  TRAINING_OPERATOR_VERSION:
    description: that release's version, for the reports
    default: v1.9
install:
  - kustomize: ${TRAINING_OPERATOR_MANIFESTS}/overlays/standalone
    omit: [ValidatingWebhookConfiguration]
  # The same webhooks under their generated name. Into the one that has its own name the operator would write
  # an authority of its own making, which does not vouch for kubeproof's certificate.
  - manifests: ${TRAINING_OPERATOR_MANIFESTS}/base/webhook/manifests.yaml
  - manifests: ../kubeproof_operator/training/volcano-stand-in.yaml
run:
  process:
    command:
      # It serves the certificate under $TMPDIR, but does not start until a file exists at that path under /tmp.
      - sh
      - -ec
      - |
        mkdir -p "$TMPDIR/k8s-webhook-server" /tmp/k8s-webhook-server/serving-certs
        ln -s "$0" "$TMPDIR/k8s-webhook-server/serving-certs"
        touch /tmp/k8s-webhook-server/serving-certs/tls.crt
        exec "$@"
      - ${webhook.certs}
      - ${TRAINING_OPERATOR}
      - --metrics-bind-address=0
      - --health-probe-bind-address=127.0.0.1:${port.health}
      - --webhook-server-port=${port.webhook}
      - --controller-threads=4
    artifact: ${TRAINING_OPERATOR}
    env:
      TMPDIR: ${files}
    serviceAccount: {namespace: kubeflow, name: training-operator}
    ready:
      http: http://127.0.0.1:${port.health}/readyz
      # /readyz covers only the webhooks.
      log: Starting workers.*tfjob-controller
  installed:
    deployment: {namespace: kubeflow, name: training-operator}
configurations:
  volcano: {args: [--gang-scheduler-name=volcano]}
  tfjob-only: {args: [--enable-scheme=tfjob]}
suites:
  training:
    # Left out:
    #   adoption, release     it sees only pods that it already controls and whose labels match
    #   stray-pods            a second pod at an index stays
    #   pod-loss              a deleted Succeeded pod runs again
    #   no-nudge              nothing wakes it at a deadline
    #   start-order           it creates all pods at once
    #   template-validation   it creates the pods that it can, and retries the others for ever
    features:
      - worker-leader
      - evaluator
      - pytorch-environment
      - torchrun
      - partial-retry
      - failed-pod-replacement
      - suspend
      - managed-by
      - dynamic-workers
      - gang-scheduling
      - workload-selection
      - validation
      - restart
      - addressing
    knownFailures:
      TJ-19[PyTorchJob]:
        reason: a PyTorchJob that fails by a permanent exit code gets no completionTime, so its time to live never starts
        match: has failed and has no completionTime
