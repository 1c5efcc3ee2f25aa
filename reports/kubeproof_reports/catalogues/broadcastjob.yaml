# Written by `kubeproof catalogue`. Digest: sha256:9c3e6f167d07f83646d21afc873b6474ec4b32bba49a012b1f85a312ba2a3355
apiVersion: kubeproof.dev/v1
kind: Catalogue
suite: broadcastjob
release: 0.2.0
specs:
- id: BJ-00
  level: core
  feature: dispatch
  requirement: A job that tolerates a node's taint MUST run to completion there and on every untainted node.
  since: 0.1.0
- id: BJ-01
  level: core
  feature: dispatch
  requirement: A job MUST start exactly one pod on each eligible node, and report itself running.
  since: 0.1.0
- id: BJ-02
  level: core
  feature: dispatch
  requirement: A pod MUST carry the template's metadata, both job labels and a controller reference, and bind to its node.
  since: 0.1.0
- id: BJ-03
  level: core
  feature: eligibility
  requirement: An untolerated NoSchedule or NoExecute taint MUST exclude a node; any other taint MUST NOT.
  since: 0.1.0
- id: BJ-04
  level: core
  feature: eligibility
  requirement: Only nodes that match the template's nodeSelector MUST get a pod and count as desired.
  since: 0.1.0
- id: BJ-05
  level: core
  feature: eligibility
  requirement: A node that matches any required affinity term MUST get a pod, and a preferred term MUST change nothing.
  since: 0.1.0
- id: BJ-06
  level: core
  feature: eligibility
  requirement: A cordoned node MUST be skipped, unless the template tolerates the unschedulable taint.
  since: 0.1.0
- id: BJ-07
  level: extended
  feature: resource-fit
  requirement: A node that could never hold the pod MUST be skipped; one that is only full MUST get a pod, which waits.
  since: 0.1.0
- id: BJ-08
  level: core
  feature: eligibility
  requirement: With no eligible node a job MUST start no pod, and MUST stay running.
  since: 0.1.0
- id: BJ-09
  level: core
  feature: dispatch
  requirement: A node that joins while a job is unfinished MUST get a pod, and the job MUST wait for that pod.
  since: 0.1.0
- id: BJ-10
  level: core
  feature: eligibility
  requirement: A node that is uncordoned, untainted or relabelled to fit an unfinished job MUST get a pod.
  since: 0.1.0
- id: BJ-11
  level: extended
  feature: node-loss
  requirement: A node that stops fitting MUST lose its active pod while the job runs on, and get a new one if it fits again.
  since: 0.1.0
- id: BJ-12
  level: extended
  feature: node-loss
  requirement: A deleted node MUST get no further pod, and the job MUST complete on the nodes that are left.
  since: 0.1.0
- id: BJ-13
  level: core
  feature: parallelism
  requirement: A job MUST never have more active pods than its parallelism, and MUST still finish on every node.
  since: 0.1.0
- id: BJ-14
  level: core
  feature: parallelism
  requirement: A parallelism in percent MUST mean that share of the desired nodes, rounded up.
  since: 0.1.0
- id: BJ-15
  level: extended
  feature: live-edits
  requirement: Raising parallelism MUST start more pods; lowering it MUST delete none, and start none until there is room.
  since: 0.1.0
- id: BJ-16
  level: core
  feature: pause
  requirement: A job created paused MUST report its desired nodes and start no pod until it is resumed.
  since: 0.1.0
- id: BJ-17
  level: core
  feature: pause
  requirement: A paused job MUST keep and count its pods, start no more, and not complete until it is resumed.
  since: 0.1.0
- id: BJ-18
  level: core
  feature: completion
  requirement: Counts MUST move from active to succeeded, and after the last pod the job MUST be completed and keep its pods.
  since: 0.1.0
- id: BJ-19
  level: core
  feature: completion
  requirement: A completed job MUST start no pod and keep its status, whatever happens to nodes and pods.
  since: 0.1.0
- id: BJ-20
  level: core
  feature: completion
  requirement: With completion policy Never a job MUST stay running after its pods succeed, and serve nodes that join later.
  since: 0.1.0
- id: BJ-21
  level: core
  feature: deadline
  requirement: A job still active at its deadline MUST fail and lose only its active pods; one that completed MUST stay so.
  since: 0.1.0
- id: BJ-22
  level: extended
  feature: paused-deadline
  requirement: A paused job MUST stay paused past its deadline, and on resuming MUST fail without starting a pod.
  since: 0.1.0
- id: BJ-23
  level: core
  feature: ttl
  requirement: A finished job and its pods MUST be deleted once its time to live is over, and not before.
  since: 0.1.0
- id: BJ-24
  level: core
  feature: failure-policy
  requirement: Under FailFast one failed pod MUST fail the job, which deletes only its active pods and starts no more.
  since: 0.1.0
- id: BJ-25
  level: core
  feature: failure-policy
  requirement: Under Continue a failed pod MUST free its slot and not be retried, and the job MUST complete, counting it.
  since: 0.1.0
- id: BJ-26
  level: core
  feature: failure-policy
  requirement: Under Pause a failed pod MUST pause the job, until that pod is deleted or the policy becomes Continue.
  since: 0.1.0
- id: BJ-27
  level: core
  feature: failure-policy
  requirement: An OnFailure pod MUST count as failed once its own containers have restarted more often than the limit.
  since: 0.1.0
- id: BJ-28
  level: core
  feature: dispatch
  requirement: While a job is unfinished, a node whose pod is deleted MUST get a new one, even if that pod had succeeded.
  since: 0.1.0
- id: BJ-29
  level: core
  feature: ownership
  requirement: Deleting a job MUST remove its pods, unless it is deleted with orphan propagation.
  since: 0.1.0
- id: BJ-30
  level: extended
  feature: foreign-pods
  requirement: A job MUST NOT count, adopt or delete another job's pods, look-alikes, or the orphans of a namesake.
  since: 0.1.0
- id: BJ-31
  level: extended
  feature: live-edits
  requirement: An edit of the template MUST leave existing pods alone, and later pods MUST follow it.
  since: 0.1.0
- id: BJ-32
  level: extended
  feature: restart
  requirement: After a restart the operator MUST catch up without duplicate pods, and honour a pending time to live.
  since: 0.1.0
- id: BJ-33
  level: core
  feature: admission
  requirement: A job with only a template MUST be stored with unlimited parallelism and the policies Always and FailFast.
  since: 0.1.0
- id: BJ-34
  level: core
  feature: admission
  requirement: Never with a deadline or a time to live, and restartPolicy Always, MUST be refused with the field named.
  since: 0.1.0
- id: BJ-35
  level: extended
  feature: strict-admission
  requirement: A job whose name or template could not make a pod MUST be refused, and a 63-character name MUST work.
  since: 0.1.0
- id: BJ-36
  level: extended
  feature: pod-quota
  requirement: A job MUST NOT count as active a pod whose creation was refused.
  since: 0.2.0
- id: BJ-37
  level: extended
  feature: pod-quota
  requirement: A refused pod MUST NOT fail or complete its job, and MUST be created once the quota allows it.
  since: 0.2.0
- id: BJ-38
  level: core
  feature: ttl
  requirement: A job with a time to live MUST still fail at its deadline, even with no node to run on, and then be deleted.
  since: 0.2.0
- id: BJ-39
  level: core
  feature: parallelism
  requirement: A parallelism in percent MUST follow the desired nodes as more join, and MUST still cap the active pods.
  since: 0.2.0
- id: BJ-40
  level: core
  feature: failure-policy
  requirement: Under Pause a pod that is over the restart limit MUST pause the job, and its slot MUST NOT go to another node.
  since: 0.2.0
