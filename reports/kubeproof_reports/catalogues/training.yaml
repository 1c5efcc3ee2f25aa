# Written by `kubeproof catalogue`. Digest: sha256:d8d0b4b4486f3a287e94ec192db0b4318354ee06ed6173eda317f37f8b6f4da4
apiVersion: kubeproof.dev/v1
kind: Catalogue
suite: training
release: 0.2.0
specs:
- id: TJ-01[PyTorchJob]
  level: core
  feature: replicas
  requirement: A job MUST get exactly one pod for each type and index, with the standard name, labels and owner reference.
  since: 0.1.0
- id: TJ-01[TFJob]
  level: core
  feature: replicas
  requirement: A job MUST get exactly one pod for each type and index, with the standard name, labels and owner reference.
  since: 0.1.0
- id: TJ-02[PyTorchJob]
  level: core
  feature: services
  requirement: Each replica MUST get a headless service of its pod's name that selects that pod alone, on the default port.
  since: 0.1.0
- id: TJ-02[TFJob]
  level: core
  feature: services
  requirement: Each replica MUST get a headless service of its pod's name that selects that pod alone, on the default port.
  since: 0.1.0
- id: TJ-03[PyTorchJob]
  level: core
  feature: replicas
  requirement: A pod MUST keep its template's labels, annotations, variables and sidecar; the operator's labels win a clash.
  since: 0.1.0
- id: TJ-03[TFJob]
  level: core
  feature: replicas
  requirement: A pod MUST keep its template's labels, annotations, variables and sidecar; the operator's labels win a clash.
  since: 0.1.0
- id: TJ-04
  level: core
  feature: environment
  requirement: TF_CONFIG MUST list every address in index order and name the pod's own task, in the main container only.
  since: 0.1.0
- id: TJ-05
  level: core
  feature: environment
  requirement: An entry `worker`, in lower case and without `replicas`, MUST give one pod, which has no TF_CONFIG.
  since: 0.1.0
- id: TJ-06[PyTorchJob]
  level: core
  feature: services
  requirement: A role's own port MUST be in its service and in the address that others get; other roles keep the default.
  since: 0.1.0
- id: TJ-06[TFJob]
  level: core
  feature: services
  requirement: A role's own port MUST be in its service and in the address that others get; other roles keep the default.
  since: 0.1.0
- id: TJ-07[PyTorchJob]
  level: core
  feature: replicas
  requirement: The Chief or Master, and no other pod, MUST have the job role `master`.
  since: 0.1.0
- id: TJ-07[TFJob]
  level: core
  feature: replicas
  requirement: The Chief or Master, and no other pod, MUST have the job role `master`.
  since: 0.1.0
- id: TJ-08[PyTorchJob]
  level: core
  feature: status
  requirement: A job MUST be Created and have a startTime first, be Running only once its leader runs, and count what runs.
  since: 0.1.0
- id: TJ-08[TFJob]
  level: core
  feature: status
  requirement: A job MUST be Created and have a startTime first, be Running only once its leader runs, and count what runs.
  since: 0.1.0
- id: TJ-09[PyTorchJob]
  level: core
  feature: replicas
  requirement: When the Pending pod at a middle index is deleted, that index MUST be refilled and the rest left alone.
  since: 0.1.0
- id: TJ-09[TFJob]
  level: core
  feature: replicas
  requirement: When the Pending pod at a middle index is deleted, that index MUST be refilled and the rest left alone.
  since: 0.1.0
- id: TJ-10[PyTorchJob]
  level: core
  feature: services
  requirement: A deleted service MUST come back, at the latest when its job is next touched.
  since: 0.1.0
- id: TJ-10[TFJob]
  level: core
  feature: services
  requirement: A deleted service MUST come back, at the latest when its job is next touched.
  since: 0.1.0
- id: TJ-11[PyTorchJob]
  level: extended
  feature: adoption
  requirement: When two pods claim index 0 and none index 1, index 1 MUST be created, and no third pod for index 0.
  since: 0.1.0
- id: TJ-11[TFJob]
  level: extended
  feature: adoption
  requirement: When two pods claim index 0 and none index 1, index 1 MUST be created, and no third pod for index 0.
  since: 0.1.0
- id: TJ-12[PyTorchJob]
  level: core
  feature: replicas
  requirement: An owned pod whose index is not below `replicas` MUST be deleted, and the others left alone.
  since: 0.1.0
- id: TJ-12[TFJob]
  level: core
  feature: replicas
  requirement: An owned pod whose index is not below `replicas` MUST be deleted, and the others left alone.
  since: 0.1.0
- id: TJ-13[PyTorchJob]
  level: extended
  feature: adoption
  requirement: An ownerless pod with a job's labels MUST gain the job as its controller, and fill its index.
  since: 0.1.0
- id: TJ-13[TFJob]
  level: extended
  feature: adoption
  requirement: An ownerless pod with a job's labels MUST gain the job as its controller, and fill its index.
  since: 0.1.0
- id: TJ-14[PyTorchJob]
  level: extended
  feature: release
  requirement: A pod whose job-name label is changed MUST be released and kept, and its index refilled once its name is free.
  since: 0.1.0
- id: TJ-14[TFJob]
  level: extended
  feature: release
  requirement: A pod whose job-name label is changed MUST be released and kept, and its index refilled once its name is free.
  since: 0.1.0
- id: TJ-15[PyTorchJob]
  level: core
  feature: ownership
  requirement: A job MUST NOT claim, count or delete another controller's pods, another job's, or those of a namesake.
  since: 0.1.0
- id: TJ-15[TFJob]
  level: core
  feature: ownership
  requirement: A job MUST NOT claim, count or delete another controller's pods, another job's, or those of a namesake.
  since: 0.1.0
- id: TJ-16[PyTorchJob]
  level: core
  feature: restart-policy
  requirement: A pod MUST get its role's restart policy, whatever the template says, and Never for ExitCode.
  since: 0.1.0
- id: TJ-16[TFJob]
  level: core
  feature: restart-policy
  requirement: A pod MUST get its role's restart policy, whatever the template says, and Never for ExitCode.
  since: 0.1.0
- id: TJ-17[PyTorchJob]
  level: core
  feature: restart-policy
  requirement: Under Never, one failed pod of any type MUST fail the job and MUST NOT be replaced, whatever the backoffLimit.
  since: 0.1.0
- id: TJ-17[TFJob]
  level: core
  feature: restart-policy
  requirement: Under Never, one failed pod of any type MUST fail the job and MUST NOT be replaced, whatever the backoffLimit.
  since: 0.1.0
- id: TJ-18[PyTorchJob]
  level: core
  feature: restart-policy
  requirement: Under ExitCode, a retryable exit MUST bring a new pod and Restarting in place of Running, until that pod runs.
  since: 0.1.0
- id: TJ-18[TFJob]
  level: core
  feature: restart-policy
  requirement: Under ExitCode, a retryable exit MUST bring a new pod and Restarting in place of Running, until that pod runs.
  since: 0.1.0
- id: TJ-19[PyTorchJob]
  level: core
  feature: restart-policy
  requirement: Under ExitCode, an exit code that is not retryable MUST fail the job, and the pod MUST NOT be replaced.
  since: 0.1.0
- id: TJ-19[TFJob]
  level: core
  feature: restart-policy
  requirement: Under ExitCode, an exit code that is not retryable MUST fail the job, and the pod MUST NOT be replaced.
  since: 0.1.0
- id: TJ-20[PyTorchJob]
  level: extended
  feature: partial-retry
  requirement: Under ExitCode, a retryable exit of one worker MUST replace that pod alone, and MUST NOT fail the job.
  since: 0.1.0
- id: TJ-20[TFJob]
  level: extended
  feature: partial-retry
  requirement: Under ExitCode, a retryable exit of one worker MUST replace that pod alone, and MUST NOT fail the job.
  since: 0.1.0
- id: TJ-21[PyTorchJob]
  level: core
  feature: success-policy
  requirement: A job with a Chief or Master MUST NOT succeed by its workers alone, and MUST once the leader has too.
  since: 0.1.0
- id: TJ-21[TFJob]
  level: core
  feature: success-policy
  requirement: A job with a Chief or Master MUST NOT succeed by its workers alone, and MUST once the leader has too.
  since: 0.1.0
- id: TJ-22
  level: core
  feature: success-policy
  requirement: A TFJob with no Chief or Master MUST succeed when worker 0 does, and not when another worker does.
  since: 0.1.0
- id: TJ-23
  level: core
  feature: success-policy
  requirement: With successPolicy AllWorkers, a TFJob with no Chief or Master MUST succeed only with its last worker.
  since: 0.1.0
- id: TJ-24[PyTorchJob]
  level: core
  feature: status
  requirement: A finished job MUST keep its verdict and get no new pod, and on success MUST count active pods as succeeded.
  since: 0.1.0
- id: TJ-24[TFJob]
  level: core
  feature: status
  requirement: A finished job MUST keep its verdict and get no new pod, and on success MUST count active pods as succeeded.
  since: 0.1.0
- id: TJ-25[PyTorchJob]
  level: core
  feature: run-policy
  requirement: A job MUST fail when its pods' restarts add up to backoffLimit, at the first if that is 0, and never without.
  since: 0.1.0
- id: TJ-25[TFJob]
  level: core
  feature: run-policy
  requirement: A job MUST fail when its pods' restarts add up to backoffLimit, at the first if that is 0, and never without.
  since: 0.1.0
- id: TJ-26[PyTorchJob]
  level: core
  feature: run-policy
  requirement: A job that is touched after activeDeadlineSeconds MUST fail, and not before, even if no pod ever ran.
  since: 0.1.0
- id: TJ-26[TFJob]
  level: core
  feature: run-policy
  requirement: A job that is touched after activeDeadlineSeconds MUST fail, and not before, even if no pod ever ran.
  since: 0.1.0
- id: TJ-27[PyTorchJob]
  level: core
  feature: run-policy
  requirement: After success, None MUST keep every pod and service, Running only those that have ended, and All none.
  since: 0.1.0
- id: TJ-27[TFJob]
  level: core
  feature: run-policy
  requirement: After success, None MUST keep every pod and service, Running only those that have ended, and All none.
  since: 0.1.0
- id: TJ-28[PyTorchJob]
  level: core
  feature: run-policy
  requirement: A job MUST be kept while it runs, and deleted ttlSecondsAfterFinished after it has finished.
  since: 0.1.0
- id: TJ-28[TFJob]
  level: core
  feature: run-policy
  requirement: A job MUST be kept while it runs, and deleted ttlSecondsAfterFinished after it has finished.
  since: 0.1.0
- id: TJ-29[PyTorchJob]
  level: core
  feature: ownership
  requirement: Deleting a job MUST remove its pods and services, and a new job of its name MUST start afresh.
  since: 0.1.0
- id: TJ-29[TFJob]
  level: core
  feature: ownership
  requirement: Deleting a job MUST remove its pods and services, and a new job of its name MUST start afresh.
  since: 0.1.0
- id: TJ-30[PyTorchJob]
  level: extended
  feature: suspend
  requirement: A suspended job MUST have no pods or services and not be Running, and on resuming MUST start afresh.
  since: 0.1.0
- id: TJ-30[TFJob]
  level: extended
  feature: suspend
  requirement: A suspended job MUST have no pods or services and not be Running, and on resuming MUST start afresh.
  since: 0.1.0
- id: TJ-31
  level: extended
  feature: dynamic-workers
  requirement: With enableDynamicWorker, scaling MUST add or remove the highest indexes only, and TF_CONFIG MUST be sparse.
  since: 0.1.0
- id: TJ-32[PyTorchJob]
  level: extended
  feature: gang-scheduling
  requirement: With Volcano, a job MUST own a PodGroup of its size until it ends, and its pods MUST name the group.
  since: 0.1.0
  configurations:
  - volcano
- id: TJ-32[TFJob]
  level: extended
  feature: gang-scheduling
  requirement: With Volcano, a job MUST own a PodGroup of its size until it ends, and its pods MUST name the group.
  since: 0.1.0
  configurations:
  - volcano
- id: TJ-33[PyTorchJob]
  level: extended
  feature: validation
  requirement: An invalid job MUST be refused or marked Failed, with the field named, and MUST get no pods.
  since: 0.1.0
- id: TJ-33[TFJob]
  level: extended
  feature: validation
  requirement: An invalid job MUST be refused or marked Failed, with the field named, and MUST get no pods.
  since: 0.1.0
- id: TJ-34
  level: extended
  feature: restart
  requirement: After a restart the operator MUST refill a lost index and catch up its counts, and leave other pods alone.
  since: 0.1.0
- id: TJ-35
  level: extended
  feature: pytorch-environment
  requirement: Each PyTorch replica MUST get its rank, the world size and the Master's port; workers, the Master's service.
  since: 0.1.0
- id: TJ-36
  level: extended
  feature: worker-leader
  requirement: In a TFJob with no Chief or Master, worker 0 and no other pod MUST have the job role `master`.
  since: 0.1.0
- id: TJ-37
  level: extended
  feature: evaluator
  requirement: An Evaluator MUST get a pod, a service and its task in TF_CONFIG, and its success MUST NOT finish the job.
  since: 0.1.0
- id: TJ-38
  level: extended
  feature: torchrun
  requirement: Every container MUST get torchrun's variables, workers MUST wait for the Master's name, and it is optional.
  since: 0.1.0
- id: TJ-39
  level: extended
  feature: addressing
  requirement: Each address in TF_CONFIG MUST name a headless service whose one endpoint is that replica, and its port.
  since: 0.1.0
- id: TJ-40[PyTorchJob]
  level: extended
  feature: failed-pod-replacement
  requirement: Under OnFailure or Always, a pod that has failed for good, as on an eviction, MUST be replaced.
  since: 0.1.0
- id: TJ-40[TFJob]
  level: extended
  feature: failed-pod-replacement
  requirement: Under OnFailure or Always, a pod that has failed for good, as on an eviction, MUST be replaced.
  since: 0.1.0
- id: TJ-41[PyTorchJob]
  level: extended
  feature: no-nudge
  requirement: With nothing touching the job, a deleted service MUST come back and the deadline MUST fail it.
  since: 0.1.0
- id: TJ-41[TFJob]
  level: extended
  feature: no-nudge
  requirement: With nothing touching the job, a deleted service MUST come back and the deadline MUST fail it.
  since: 0.1.0
- id: TJ-42[PyTorchJob]
  level: core
  feature: run-policy
  requirement: A job that states no restart or clean-pod policy MUST get the defaults of the operator's dialect.
  since: 0.1.0
- id: TJ-42[TFJob]
  level: core
  feature: run-policy
  requirement: A job that states no restart or clean-pod policy MUST get the defaults of the operator's dialect.
  since: 0.1.0
- id: TJ-43[PyTorchJob]
  level: extended
  feature: managed-by
  requirement: A job whose managedBy names another controller MUST get no pods and no status.
  since: 0.1.0
- id: TJ-43[TFJob]
  level: extended
  feature: managed-by
  requirement: A job whose managedBy names another controller MUST get no pods and no status.
  since: 0.1.0
- id: TJ-44[PyTorchJob]
  level: extended
  feature: stray-pods
  requirement: A second pod at an index MUST be deleted; one without a valid index MUST be warned of, kept and not counted.
  since: 0.1.0
- id: TJ-44[TFJob]
  level: extended
  feature: stray-pods
  requirement: A second pod at an index MUST be deleted; one without a valid index MUST be warned of, kept and not counted.
  since: 0.1.0
- id: TJ-45[PyTorchJob]
  level: extended
  feature: adoption
  requirement: An ownerless pod in another namespace MUST NOT be adopted, whatever its labels.
  since: 0.1.0
- id: TJ-45[TFJob]
  level: extended
  feature: adoption
  requirement: An ownerless pod in another namespace MUST NOT be adopted, whatever its labels.
  since: 0.1.0
- id: TJ-46[PyTorchJob]
  level: extended
  feature: pod-loss
  requirement: A running pod that is deleted MUST be replaced without failing the job; a succeeded one MUST NOT run again.
  since: 0.1.0
- id: TJ-46[TFJob]
  level: extended
  feature: pod-loss
  requirement: A running pod that is deleted MUST be replaced without failing the job; a succeeded one MUST NOT run again.
  since: 0.1.0
- id: TJ-47[PyTorchJob]
  level: extended
  feature: start-order
  requirement: Other pods MUST be created only once every PS of a TFJob, or the Master of a PyTorchJob, is running.
  since: 0.1.0
  configurations:
  - start-order
- id: TJ-47[TFJob]
  level: extended
  feature: start-order
  requirement: Other pods MUST be created only once every PS of a TFJob, or the Master of a PyTorchJob, is running.
  since: 0.1.0
  configurations:
  - start-order
- id: TJ-48
  level: extended
  feature: workload-selection
  requirement: An operator that is told to serve only TFJobs MUST run them, and MUST leave PyTorchJobs alone.
  since: 0.1.0
  configurations:
  - tfjob-only
- id: TJ-49[PyTorchJob]
  level: extended
  feature: template-validation
  requirement: A job of which some pod or service could never be created MUST be rejected likewise, before it gets any pod.
  since: 0.1.0
- id: TJ-49[TFJob]
  level: extended
  feature: template-validation
  requirement: A job of which some pod or service could never be created MUST be rejected likewise, before it gets any pod.
  since: 0.1.0
- id: TJ-50[PyTorchJob]
  level: core
  feature: restart-policy
  requirement: Under ExitCode, exit code 1 of a worker or PS MUST fail the job while the rest run, and MUST NOT be retried.
  since: 0.2.0
- id: TJ-50[TFJob]
  level: core
  feature: restart-policy
  requirement: Under ExitCode, exit code 1 of a worker or PS MUST fail the job while the rest run, and MUST NOT be retried.
  since: 0.2.0
- id: TJ-51[PyTorchJob]
  level: core
  feature: restart-policy
  requirement: Under ExitCode, a job that is Restarting MUST fail if the new pod exits with a code that is not retryable.
  since: 0.2.0
- id: TJ-51[TFJob]
  level: core
  feature: restart-policy
  requirement: Under ExitCode, a job that is Restarting MUST fail if the new pod exits with a code that is not retryable.
  since: 0.2.0
- id: TJ-52[PyTorchJob]
  level: core
  feature: run-policy
  requirement: Under ExitCode, a retryable exit MUST fail a job whose backoffLimit is 0, and MUST be retried if it is 1.
  since: 0.2.0
- id: TJ-52[TFJob]
  level: core
  feature: run-policy
  requirement: Under ExitCode, a retryable exit MUST fail a job whose backoffLimit is 0, and MUST be retried if it is 1.
  since: 0.2.0
- id: TJ-53[PyTorchJob]
  level: extended
  feature: eviction-retry
  requirement: Under ExitCode, an evicted pod MUST be replaced if it has no exit code, or with any if the dialect says so.
  since: 0.2.0
- id: TJ-53[TFJob]
  level: extended
  feature: eviction-retry
  requirement: Under ExitCode, an evicted pod MUST be replaced if it has no exit code, or with any if the dialect says so.
  since: 0.2.0
- id: TJ-54
  level: extended
  feature: scale-down
  requirement: A running worker that is scaled away MUST NOT fail its PyTorchJob, nor count as failed once it is gone.
  since: 0.2.0
- id: TJ-55[PyTorchJob]
  level: core
  feature: run-policy
  requirement: A job with a time to live MUST still fail at its deadline, and MUST be deleted that long after failing.
  since: 0.2.0
- id: TJ-55[TFJob]
  level: core
  feature: run-policy
  requirement: A job with a time to live MUST still fail at its deadline, and MUST be deleted that long after failing.
  since: 0.2.0
- id: TJ-56[PyTorchJob]
  level: core
  feature: run-policy
  requirement: A job that has succeeded MUST NOT fail, or get another completionTime, when its deadline passes.
  since: 0.2.0
- id: TJ-56[TFJob]
  level: core
  feature: run-policy
  requirement: A job that has succeeded MUST NOT fail, or get another completionTime, when its deadline passes.
  since: 0.2.0
- id: TJ-57[PyTorchJob]
  level: core
  feature: run-policy
  requirement: The clean-pod policy and the time to live MUST apply to a job that a pod has failed, as after a success.
  since: 0.2.0
- id: TJ-57[TFJob]
  level: core
  feature: run-policy
  requirement: The clean-pod policy and the time to live MUST apply to a job that a pod has failed, as after a success.
  since: 0.2.0
- id: TJ-58[PyTorchJob]
  level: core
  feature: run-policy
  requirement: A job with a time to live MUST still fail at its backoffLimit.
  since: 0.2.0
- id: TJ-58[TFJob]
  level: core
  feature: run-policy
  requirement: A job with a time to live MUST still fail at its backoffLimit.
  since: 0.2.0
- id: TJ-59[PyTorchJob]
  level: extended
  feature: suspend
  requirement: A suspended job MUST NOT fail at its deadline or be deleted by its time to live, and MUST run once resumed.
  since: 0.2.0
- id: TJ-59[TFJob]
  level: extended
  feature: suspend
  requirement: A suspended job MUST NOT fail at its deadline or be deleted by its time to live, and MUST run once resumed.
  since: 0.2.0
