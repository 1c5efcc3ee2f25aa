# KubeDL, unmodified; see docs/training.md.
version: 1
implementation:
  name: kubedl
  organization: KubeDL
  version: ${KUBEDL_VERSION}
  url: https://github.com/kubedl-io/kubedl
parameters:
  KUBEDL:
    description: the KubeDL manager binary
    path: true
  KUBEDL_CONFIG:
    description: the config folder of the same commit's source
    path: true
  KUBEDL_VERSION:
    description: that commit or release, for the reports
    default: master
install:
  - manifests: ${KUBEDL_CONFIG}/crd/bases/training.kubedl.io_tfjobs.yaml
  - manifests: ${KUBEDL_CONFIG}/crd/bases/training.kubedl.io_pytorchjobs.yaml
  - manifests: ../kubeproof_operator/training/volcano-stand-in.yaml
run:
  process:
    command:
      - ${KUBEDL}
      - --enable-leader-election=false
      - --controller-metrics-addr=0
      # Only a port can be given, which is then opened on every interface. With this one it logs an error and goes on.
      - --metrics-addr=-1
      - --max-reconciles=4
    ready:
      log: Starting workers.*TensorFlowController|TensorFlowController.*Starting workers
configurations:
  # With its start order on, KubeDL makes a PodGroup for each role.
  volcano: {args: [--gang-scheduler-name=volcano, --feature-gates=DAGScheduling=false]}
  start-order: {}  # Its default.
  tfjob-only: {args: [--workloads=TFJob]}
suites:
  training:
    # Left out:
    #   validation, template-validation   it has none, and a job without containers crashes it
    #   worker-leader                     only a Chief or Master is labelled
    #   evaluator                         an Evaluator is never created
    #   release, stray-pods               a relabelled pod keeps its owner, and a second pod at an index stays
    #   pod-loss                          a deleted Succeeded pod runs again
    #   failed-pod-replacement            only ExitCode replaces a pod
    #   no-nudge                          nothing wakes it at a deadline
    #   torchrun, suspend, managed-by, dynamic-workers   its API has no such fields
    features:
      - pytorch-environment
      - adoption
      - partial-retry
      - gang-scheduling
      - start-order
      - workload-selection
      - restart
      - addressing
    knownFailures:
      TJ-08:
        reason: it sets Created on its cached copy of the job, and never stores it
        match: It was Created from the first
      TJ-45:
        reason: it looks for orphans in every namespace
        match: ownerReferences. wanted \[\]
    dialect:
      apiVersion: training.kubedl.io/v1alpha1
      labelKeys: {jobName: job-name, replicaType: replica-type, replicaIndex: replica-index, jobRole: job-role}
      runPolicyAt: spec
      retryableExitCodes: [130, 137, 138, 143]
      cleansPendingPods: false
      startsInOrder: true
      TFJob:
        labels: {group-name: training.kubedl.io}
        leaderRestartPolicy: ExitCode
        workerRestartPolicy: ExitCode
        cleanPodPolicy: Running
      PyTorchJob:
        labels: {group-name: training.kubedl.io}
        leaderRestartPolicy: ExitCode
        workerRestartPolicy: OnFailure
        workerServices: false
        leaderSuffices: false
