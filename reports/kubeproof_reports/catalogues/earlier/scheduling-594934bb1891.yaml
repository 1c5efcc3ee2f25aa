# Written by `kubeproof catalogue`. Digest: sha256:594934bb1891777bfc4b9fc0d95ad0c411f7aa401416221976ec21591c1b63e8
apiVersion: kubeproof.dev/v1
kind: Catalogue
suite: scheduling
release: 0.1.0
specs:
- id: S-01
  level: core
  feature: filtering
  requirement: A pod that fits some node MUST be bound to one that it fits, with PodScheduled and a Scheduled event.
  since: 0.1.0
- id: S-02
  level: core
  feature: filtering
  requirement: A pod that fits no node MUST be Unschedulable, saying why, and MUST be bound once a node with room joins.
  since: 0.1.0
- id: S-03
  level: core
  feature: filtering
  requirement: A tainted or cordoned node MUST not be used, and a toleration MUST open the tainted one.
  since: 0.1.0
- id: S-04
  level: core
  feature: scoring
  requirement: The one node that a pod selects or prefers MUST be chosen; with a selector, nothing is scored.
  since: 0.1.0
- id: S-05
  level: core
  feature: filtering
  requirement: Required anti-affinity MUST allow one pod on a node, and a spread with maxSkew 1 MUST keep zones level.
  since: 0.1.0
- id: S-06
  level: core
  feature: gates
  requirement: A gated pod MUST wait until its gate is removed, and a pod for another scheduler MUST get no condition at all.
  since: 0.1.0
- id: S-07
  level: core
  feature: preemption
  requirement: A pod of higher priority MUST have a victim evicted from a full node, and be bound there once it is gone.
  since: 0.1.0
- id: S-08
  level: core
  feature: scoring
  requirement: By default an emptier node MUST win, and under MostAllocated the fuller one.
  since: 0.1.0
- id: S-09
  level: core
  feature: plugins
  requirement: With NodeNumber on equal nodes, a pod MUST land on the node whose name ends in the same digit as its own.
  since: 0.1.0
- id: S-10
  level: core
  feature: plugins
  requirement: Reversed, NodeNumber MUST score all but the matching node; a pod without a digit MUST score 0 and be bound.
  since: 0.1.0
- id: S-11
  level: core
  feature: plugins
  requirement: A node that a built-in filter rejects MUST never reach a plugin, however well it would score.
  since: 0.1.0
- id: S-12
  level: core
  feature: plugins
  requirement: Of two opposed plugins the heavier MUST win, each adding its score times its weight times 10 to the total.
  since: 0.1.0
- id: S-13
  level: core
  feature: plugins
  requirement: A node that a filter rejects MUST be avoided; with none left the pod MUST wait, quoting it, until one changes.
  since: 0.1.0
- id: S-14
  level: core
  feature: plugin-faults
  requirement: A filter that fails MUST leave the pod unbound with SchedulerError, unless its extender is ignorable.
  since: 0.1.0
- id: S-15
  level: core
  feature: plugin-faults
  requirement: When a score fails or is no integer, the pod MUST be bound by the other scores, and the fault reported.
  since: 0.1.0
- id: S-16
  level: core
  feature: probes
  requirement: Each built-in filter, probed alone, MUST reject exactly its own nodes, and no probe may be bound.
  since: 0.1.0
