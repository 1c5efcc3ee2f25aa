# Written by `kubeproof catalogue`. Digest: sha256:4cc27645d30a70439dcd20ff5eb31a24f54aa2455eb79e07539bbd3b45b24ec1
apiVersion: kubeproof.dev/v1
kind: Catalogue
suite: operator
release: 0.2.0
specs:
- id: OP-01
  level: core
  feature: settling
  requirement: The operator MUST act on the sample, and settle.
  since: 0.2.0
- id: OP-02
  level: core
  feature: settling
  requirement: The operator MUST NOT keep changing a settled sample or its children.
  since: 0.2.0
- id: OP-03
  level: core
  feature: settling
  requirement: A restart of the operator MUST NOT delete a child, change a pod template or make a Secret anew.
  since: 0.2.0
- id: OP-04
  level: core
  feature: drift
  requirement: A deleted workload, Service or ConfigMap MUST come back, and any other child SHOULD.
  since: 0.2.0
- id: OP-05
  level: core
  feature: drift
  requirement: A field that the operator set on a child SHOULD be restored after someone edits it.
  since: 0.2.0
- id: OP-06
  level: core
  feature: drift
  requirement: Labels and annotations that others put on a child SHOULD stay.
  since: 0.2.0
- id: OP-07
  level: core
  feature: drift
  requirement: A new label or annotation on the sample MUST leave it working.
  since: 0.2.0
- id: OP-08
  level: core
  feature: deletion
  requirement: Deleting the sample MUST finish, in the background and in the foreground.
  since: 0.2.0
- id: OP-09
  level: core
  feature: deletion
  requirement: A workload, a Service or a cluster-scoped child MUST NOT outlive the sample, and other children SHOULD NOT.
  since: 0.2.0
- id: OP-10
  level: core
  feature: deletion
  requirement: A sample that is deleted while the operator is down MUST be cleaned up once it is back.
  since: 0.2.0
- id: OP-11
  level: core
  feature: deletion
  requirement: Deleting the sample's namespace MUST finish, in whichever order its contents go.
  since: 0.2.0
- id: OP-12
  level: core
  feature: deletion
  requirement: A sample that is deleted and made again under the same name MUST reach the same state as a fresh one.
  since: 0.2.0
- id: OP-13
  level: core
  feature: isolation
  requirement: Two samples in one namespace MUST NOT share a child, and a Service MUST NOT select the pods of both.
  since: 0.2.0
- id: OP-14
  level: core
  feature: isolation
  requirement: Samples of one name in two namespaces MUST leave each other's children alone, also when one is deleted.
  since: 0.2.0
- id: OP-15
  level: core
  feature: isolation
  requirement: Someone else's object that has a child's name SHOULD be neither taken over nor deleted with the sample.
  since: 0.2.0
- id: OP-16
  level: core
  feature: edits
  requirement: An edit MUST reach the same state as a fresh resource with the edited spec, or be refused or reported.
  since: 0.2.0
- id: OP-17
  level: core
  feature: edits
  requirement: Undoing an edit, also by removing the field, MUST reach the same state as a fresh sample.
  since: 0.2.0
- id: OP-18
  level: core
  feature: inputs
  requirement: An input that the schema and webhooks accept MUST NOT make the operator exit, panic, or stop serving others.
  since: 0.2.0
- id: OP-19
  level: core
  feature: inputs
  requirement: An accepted input that cannot be carried out SHOULD be reported in the status or in an event.
  since: 0.2.0
- id: OP-20
  level: core
  feature: inputs
  requirement: Correcting an input that could not be carried out MUST recover, with no restart.
  since: 0.2.0
- id: OP-21
  level: core
  feature: inputs
  requirement: A sample that is created before the objects beside it MUST reach the same state once they exist.
  since: 0.2.0
- id: OP-22
  level: core
  feature: permissions
  requirement: The operator's own RBAC MUST allow all that the sample needs, and SHOULD allow its other requests.
  since: 0.2.0
- id: OP-23
  level: core
  feature: permissions
  requirement: The operator SHOULD also work where the admission plugin OwnerReferencesPermissionEnforcement is on.
  since: 0.2.0
- id: OP-24
  level: core
  feature: permissions
  requirement: The operator's roles SHOULD have no wildcard.
  since: 0.2.0
- id: OP-25
  level: core
  feature: conventions
  requirement: A status that says Ready or Available SHOULD NOT be true while none of the pods is ready.
  since: 0.2.0
- id: OP-26
  level: core
  feature: conventions
  requirement: The status SHOULD have observedGeneration, well-formed conditions, and times that move only on a transition.
  since: 0.2.0
- id: OP-27
  level: core
  feature: conventions
  requirement: The operator SHOULD NOT write the sample's spec.
  since: 0.2.0
- id: OP-28
  level: core
  feature: conventions
  requirement: The operator's requests SHOULD draw no warning from the server.
  since: 0.2.0
- id: OP-29
  level: core
  feature: resilience
  requirement: After a kill, a lost reply or a stale watch at any write, the operator MUST reach the same state as without.
  since: 0.2.0
- id: OP-30
  level: core
  feature: resilience
  requirement: With leader election and two replicas, only one MUST write, and the other MUST take over when that one dies.
  since: 0.2.0
- id: OP-31
  level: core
  feature: resilience
  requirement: After an upgrade, stored samples MUST be readable and settle, and a child with data MUST NOT be deleted.
  since: 0.2.0
- id: OP-32
  level: core
  feature: edits
  requirement: Any series of valid edits MUST end as a fresh resource with the last spec does.
  since: 0.2.0
- id: OP-33
  level: core
  feature: edits
  requirement: 'An option that needs nothing else MUST work: no child is refused as malformed, and the others are still made.'
  since: 0.2.0
- id: OP-34
  level: core
  feature: edits
  requirement: 'A field SHOULD have an effect: its value reaches a child, the status or the operand.'
  since: 0.2.0
- id: OP-35
  level: core
  feature: edits
  requirement: An edit that leaves pods unable to start MUST be undone by the opposite edit.
  since: 0.2.0
- id: OP-36
  level: core
  feature: edits
  requirement: While a rollout is stuck, the status SHOULD NOT call the new generation ready, and other pods SHOULD be spared.
  since: 0.2.0
- id: OP-37
  level: core
  feature: inputs
  requirement: After a referenced Secret or ConfigMap changes, the children MUST be as a restart of the operator leaves them.
  since: 0.2.0
- id: OP-38
  level: core
  feature: inputs
  requirement: Pods that read a changed Secret or ConfigMap only at their start SHOULD be replaced.
  since: 0.2.0
- id: OP-39
  level: core
  feature: resilience
  requirement: An operator that restarts onto an older view MUST NOT delete a workload or data that is current.
  since: 0.2.0
- id: OP-40
  level: core
  feature: operands
  requirement: After an accepted edit every pod MUST become ready again, or the status MUST say why not.
  since: 0.2.0
- id: OP-41
  level: core
  feature: operands
  requirement: After the loss of any one pod, or of all at once, the sample MUST be up again on the same volumes.
  since: 0.2.0
- id: OP-42
  level: core
  feature: operands
  requirement: What was written before an edit, scaling, a drain or an upgrade MUST be there to read after it.
  since: 0.2.0
- id: OP-43
  level: core
  feature: operands
  requirement: A planned change SHOULD take down one member at a time, and SHOULD NOT leave a Service without an endpoint for longer than a failover takes.
  since: 0.2.0
- id: OP-44
  level: core
  feature: operands
  requirement: A drain of a node SHOULD finish.
  since: 0.2.0
