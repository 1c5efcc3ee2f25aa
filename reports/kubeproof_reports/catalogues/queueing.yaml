# Written by `kubeproof catalogue`. Digest: sha256:cbe496ec6e6d88390ddbbc359cd5727feb279fdb894819eb8f54688c7911d7f6
apiVersion: kubeproof.dev/v1
kind: Catalogue
suite: queueing
release: 0.2.0
specs:
- id: Q-01
  level: core
  feature: suspension
  requirement: A Job with the queue label MUST already be suspended in the reply to its creation.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-02
  level: core
  feature: suspension
  requirement: A Job without the queue label MUST NOT be suspended or get a Workload, and MUST start its pods.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-03
  level: core
  feature: suspension
  requirement: A queued Job MUST get exactly one Workload, which it controls, with its queue and its number of pods.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-04
  level: core
  feature: quota
  requirement: A Job that fits MUST be admitted and start its pods, with its usage recorded on it and on its queues.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-05
  level: core
  feature: quota
  requirement: A Job that needs more than is free, or a resource without quota, MUST wait whole until there is enough.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-06[Failed]
  level: core
  feature: quota
  requirement: When a Job completes or fails, its Workload MUST stay, marked Finished, and the next Job MUST be admitted.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-06[Succeeded]
  level: core
  feature: quota
  requirement: When a Job completes or fails, its Workload MUST stay, marked Finished, and the next Job MUST be admitted.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-07
  level: core
  feature: quota
  requirement: When a Job is deleted, its Workload MUST go and the next Job MUST be admitted.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-08
  level: core
  feature: flavors
  requirement: A Job MUST get the first flavor that has room and agrees with its selector, with its labels and tolerations.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-09
  level: core
  feature: deactivation
  requirement: A deactivated Job MUST be evicted and restored, and once reactivated MUST bear only its new flavor's marks.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-10
  level: core
  feature: ordering
  requirement: Under StrictFIFO a Job that fits MUST wait behind an older one that does not.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-11
  level: core
  feature: ordering
  requirement: Under BestEffortFIFO a Job that fits MUST be admitted while an older one that does not still waits.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-12
  level: core
  feature: ordering
  requirement: Waiting Jobs MUST be admitted by priority and then by age, and by default MUST NOT preempt.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-13
  level: core
  feature: preemption
  requirement: Under LowerPriority a Job MUST evict just the lowest priorities it needs to, and only if it then fits.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-14
  level: core
  feature: quota
  requirement: A Job whose LocalQueue, ClusterQueue or flavor is missing MUST be accepted, and wait until all three exist.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-15
  level: extended
  feature: stop-policy
  requirement: Hold MUST stop admissions, HoldAndDrain MUST also evict, and None MUST admit all again.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-16[3-of-3]
  level: extended
  feature: reclaimable-pods
  requirement: A running Job MUST give back the quota of each pod that it will not need again, and no more.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-16[4-of-3]
  level: extended
  feature: reclaimable-pods
  requirement: A running Job MUST give back the quota of each pod that it will not need again, and no more.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-17
  level: core
  feature: pods-ready
  requirement: With waitForPodsReady off, a Workload MUST never have a PodsReady condition.
  since: 0.1.0
  configurations:
  - pods-ready-off
- id: Q-18
  level: core
  feature: pods-ready
  requirement: PodsReady MUST be False (WaitForStart) until every pod is Ready, and then True (Started).
  since: 0.1.0
  configurations:
  - pods-ready
- id: Q-19
  level: core
  feature: pods-ready
  requirement: Quota and PodsReady MUST both go by the lesser of parallelism and completions, or by parallelism alone.
  since: 0.1.0
  configurations:
  - pods-ready
- id: Q-20
  level: core
  feature: pods-ready
  requirement: A pod that has succeeded MUST count as ready, so PodsReady MUST NOT dip as pods finish.
  since: 0.1.0
  configurations:
  - pods-ready
- id: Q-21[Deactivated]
  level: core
  feature: pods-ready
  requirement: Without admission PodsReady MUST be False (WaitForStart), and after a new one MUST wait for the new pods.
  since: 0.1.0
  configurations:
  - pods-ready
- id: Q-21[Preempted]
  level: core
  feature: pods-ready
  requirement: Without admission PodsReady MUST be False (WaitForStart), and after a new one MUST wait for the new pods.
  since: 0.1.0
  configurations:
  - pods-ready
- id: Q-22
  level: core
  feature: pods-ready
  requirement: When a started Job lacks a ready pod, PodsReady MUST be False (WaitForRecovery), then True (Recovered).
  since: 0.1.0
  configurations:
  - pods-ready
- id: Q-23
  level: core
  feature: pods-ready
  requirement: Without blockAdmission, a Job that fits MUST be admitted although another's pods are not ready.
  since: 0.1.0
  configurations:
  - pods-ready
- id: Q-24
  level: core
  feature: block-admission
  requirement: While an admitted Job's pods are not ready, no Job of any queue may be admitted.
  since: 0.1.0
  configurations:
  - pods-ready-block
- id: Q-25[deactivated]
  level: core
  feature: block-admission
  requirement: A Job that is held back MUST be admitted when the unready one is deleted, fails, is deactivated or times out.
  since: 0.1.0
  configurations:
  - pods-ready-block
- id: Q-25[deleted]
  level: core
  feature: block-admission
  requirement: A Job that is held back MUST be admitted when the unready one is deleted, fails, is deactivated or times out.
  since: 0.1.0
  configurations:
  - pods-ready-block
- id: Q-25[failed]
  level: core
  feature: block-admission
  requirement: A Job that is held back MUST be admitted when the unready one is deleted, fails, is deactivated or times out.
  since: 0.1.0
  configurations:
  - pods-ready-block
- id: Q-25[timed-out]
  level: core
  feature: block-admission
  requirement: A Job that is held back MUST be admitted when the unready one is deleted, fails, is deactivated or times out.
  since: 0.1.0
  configurations:
  - pods-ready-block-timeout
- id: Q-26[deadlock]
  level: core
  feature: block-admission
  requirement: Two Jobs that would each get only some of their pods MUST, under blockAdmission, run whole in turn.
  since: 0.1.0
  configurations:
  - pods-ready
- id: Q-26[prevention]
  level: core
  feature: block-admission
  requirement: Two Jobs that would each get only some of their pods MUST, under blockAdmission, run whole in turn.
  since: 0.1.0
  configurations:
  - pods-ready-block
- id: Q-27
  level: core
  feature: timeout
  requirement: A Job that is not ready within the timeout MUST be evicted, and requeued after a backoff that doubles.
  since: 0.1.0
  configurations:
  - pods-ready-timeout
- id: Q-28
  level: extended
  feature: backoff-limit
  requirement: A Job that times out once more than backoffLimitCount allows MUST be deactivated, with no further backoff.
  since: 0.1.0
  configurations:
  - pods-ready-limit
- id: Q-29
  level: extended
  feature: recovery-timeout
  requirement: A started Job that lacks a ready pod for the whole recoveryTimeout MUST be evicted, and no other.
  since: 0.1.0
  configurations:
  - pods-ready-timeout
- id: Q-30[Creation]
  level: extended
  feature: requeue-order
  requirement: A Job that timed out MUST rejoin its queue by the time of its eviction or its creation, as configured.
  since: 0.1.0
  configurations:
  - pods-ready-limit
- id: Q-30[Eviction]
  level: extended
  feature: requeue-order
  requirement: A Job that timed out MUST rejoin its queue by the time of its eviction or its creation, as configured.
  since: 0.1.0
  configurations:
  - pods-ready-timeout
- id: Q-31
  level: extended
  feature: reactivation
  requirement: A Workload that was deactivated at the backoff limit MUST be admitted again once it is reactivated.
  since: 0.1.0
  configurations:
  - pods-ready-limit
- id: Q-32
  level: extended
  feature: restart
  requirement: After a restart the operator MUST count what it had admitted before it admits anything more.
  since: 0.1.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-33
  level: extended
  feature: backoff-defaults
  requirement: backoffLimitCount MUST apply when it is the only field of requeuingStrategy that is set.
  since: 0.2.0
  configurations:
  - pods-ready-block-timeout
- id: Q-34
  level: extended
  feature: orphaned-workloads
  requirement: When a Job is deleted with orphan propagation, its Workload MUST neither keep quota nor go on waiting for it.
  since: 0.2.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-35
  level: extended
  feature: reclaimable-pods
  requirement: A Job that is evicted after some of its pods have succeeded MUST need quota only for the rest.
  since: 0.2.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-36
  level: core
  feature: deactivation
  requirement: Under StrictFIFO, a Job that fits MUST be admitted once the one that it waits behind is deactivated.
  since: 0.2.0
  configurations:
  - pods-ready-off
  - pods-ready
- id: Q-37
  level: core
  feature: ordering
  requirement: Under StrictFIFO, a Job that fits MUST pass an older one of lower priority that does not.
  since: 0.2.0
  configurations:
  - pods-ready-off
  - pods-ready
