# What `kubeproof check` does for each rule. report.html shows an entry, and docs/reference/rules.md is made of them all.
OP-01:
  done: A copy of the sample is created, and watched until neither it nor its children change any more.
  waits: Twice the `patience` for a first child, status or event. A copy that still changes after about 20 s has not settled.
  fix: Make the reconcile idempotent. Look for a time, a random value or a map's order that ends up in a child.
OP-02:
  done: A settled copy is left alone while its changes and the operator's writes are counted. The same is done with options on.
  waits: Twice the `patience`, and as long again if anything happened.
  allowed: A single late change. A time that keeps being rewritten is advice, and so are writes that change nothing.
  fix: Compare before you write, and leave the server's defaults out of the comparison. Server-side apply does both, and ends such a reconcile loop.
OP-03:
  done: The operator is restarted beside a settled copy.
  waits: Until the copy has settled again.
  allowed: A finished Job or pod may be deleted.
  fix: Read a generated value back from the child that holds it. Sort whatever comes out of a map.
OP-04:
  done: Each child is deleted, and so is each that an option adds. That is done twice, as a reconcile that was still queued may put it right once by chance.
  waits: For the `patience`, and then for a resync.
  allowed: Any child but a workload, a Service or a ConfigMap is advice.
  fix: Watch the child's kind, with `Owns` in controller-runtime, and give the child a controller reference. Create what is missing in every reconcile.
OP-05:
  done: A workload's image, a Service's selector or a ConfigMap's value is edited, twice.
  waits: For the `patience`.
  fix: Correct drift in every reconcile. Apply the whole wanted child, and do not trust a hash in an annotation to say that it is unchanged.
OP-06:
  done: Each child gets a label and an annotation, and each workload a `kubectl rollout restart`. Then the operator is restarted.
  waits: Until the copy has settled, before the restart and after it.
  fix: Set only your own keys, and do not replace the whole map. Server-side apply keeps track of which are yours.
OP-07:
  done: The sample gets a label and an annotation. Then the operator is restarted, as many look only at changes of the spec.
  waits: Until the copy has settled, and then for the `patience`.
  fix: Build selectors from a fixed set of labels, and never from the resource's own.
OP-08:
  done: A copy is deleted in the background, and another in the foreground. A third deletion is held up, as a pod's grace period would do.
  waits: For the `patience`, and then for a resync.
  allowed: Replacing the children of a sample that is being deleted is advice, as such a deletion finishes only by luck.
  fix: Look at `deletionTimestamp` first. Once it is set, clean up, remove your finalizer, and create nothing.
OP-09:
  done: A copy is deleted, and what the garbage collector leaves is listed.
  waits: Until Kubernetes has nothing more to collect, and then for the `patience` and a resync.
  allowed: A namespaced child that is no workload or Service is advice. So is data.
  fix: Give each child an owner reference. One in another namespace or in none cannot have that, so delete it in a finalizer.
OP-10:
  done: The operator is stopped, a copy is deleted, and the operator is started again.
  waits: For the `patience`, and then for a resync.
  allowed: Whatever an ordinary deletion leaves too, which is the matter of OP-09.
  fix: Clean up through owner references or a finalizer, and not in the handler of a delete event.
OP-11:
  done: A copy's namespace is deleted. The sample goes before the other contents in one case, and after them in another.
  waits: For the `patience`, and then for a resync.
  fix: Let the finalizer succeed when a Secret or a child is already gone. It cannot create anything in a terminating namespace.
OP-12:
  done: A copy is deleted and created again under the same name, at once in one case and after a while in another.
  waits: For the `patience`, and then for a resync.
  allowed: Data that the first copy has left may keep its old owner.
  fix: Key what the operator remembers by uid, or forget it when the resource is gone.
OP-13:
  done: A second sample with another name is created in the same namespace. Then the first is deleted.
  waits: Until both have settled, and after the deletion for the `patience`.
  allowed: A shared child, such as a governing Service, unless the samples rewrite it in turns or it goes with the first.
  fix: Put the resource's name into each child's name and into each selector.
OP-14:
  done: >-
    A copy with the same name is created in another namespace, and then deleted. If fresh copies stop coming out alike
    during a run, kubeproof also restarts the operator, makes and deletes the variant that first had the stray value, and
    sees whether the next copies get that value too.
  waits: Until the copies have settled after each step.
  fix: Put the namespace into the names of cluster-scoped children, into lists and into the keys of caches. Copy a shared default before you change it.
OP-15:
  done: Someone else's ConfigMap, Secret or Service is created under a child's name. Then the sample is created and deleted.
  waits: Until the copy has settled after each step.
  fix: Check an existing object's controller reference before you update it, and report a conflict in the status.
OP-16:
  done: Fields are edited, and the children are compared with those of a fresh resource with the edited spec. A group of fields that fails is narrowed down.
  waits: For the `patience`, and then for a resync.
  allowed: >-
    An edit that the schema or a webhook refuses, that gets a warning event, or whose generation's status turns for the
    worse. A Secret or a claim that is no longer needed may stay, as it may hold data. So may an earlier version of a
    ConfigMap whose name ends in a hash, which rollbacks need. A StatefulSet's claim template cannot be edited, so it may
    keep its old value if each claim is given the new one. Existing pods and Jobs that do not follow are advice, as a
    ReplicaSet leaves its pods alone too. So are claims that do not grow. A warning that comes without an edit too
    excuses nothing, but if it names the field that differs, such as `volumeClaimTemplates`, the edit is not judged.
  fix: Update children that exist, and delete those that are no longer wanted. If a field cannot change, say so in the schema with `self == oldSelf`.
OP-17:
  done: Fields are edited, and the edit is undone once it has been applied. The children are compared with what they were before.
  waits: For the `patience`, and then for a resync.
  allowed: The same as under OP-16. It is not judged if a webhook's defaults for the edit stay in the spec.
  fix: Build each child from the spec alone, and do not merge it into the live one. Delete an option's children when it is turned off.
OP-18:
  done: >-
    Resources are created with odd values that the schema takes, such as empty blocks and negative numbers, and are then
    deleted. A crash in any other rule's case counts too. So does a panic that the operator recovers from, and its like
    in a Java or Python log, such as a `NullPointerException` or a `KeyError`.
  waits: Until the copy has settled. A further sample then shows whether the operator still serves.
  fix: Check each optional field for nil, or make it required. Give numbers a `minimum` in the schema.
OP-19:
  done: A resource is created with a value that its schema takes, and that Kubernetes refuses in a child.
  waits: For the `patience`, from the refusal.
  fix: Set a condition or send a warning event before you return the error.
OP-20:
  done: The resource of OP-19 is edited back to the sample.
  waits: For the `patience`, and then for a resync.
  allowed: >-
    Only missing children count. Those that exist are the matter of OP-16 and OP-17. A resource that has failed and has a
    `completionTime` has ended, as a Job does, and is not judged.
  fix: Reconcile from the present spec each time. A failed phase must not be final.
OP-21:
  done: The sample is created first, and the other objects of its file only once it has settled.
  waits: For the `patience`, and then for a resync.
  fix: Watch the kinds that a resource refers to, or requeue it while a reference is missing.
OP-22:
  done: The operator runs under its own ServiceAccount, and each request that RBAC refuses is noted, in any rule's case.
  waits: No longer than those cases do.
  allowed: A refused request that the sample does not need is advice.
  fix: Add the verb to the role, and to the chart's copy of it. A cached read needs `list` and `watch` too.
OP-23:
  done: The API server is asked whether the operator has the rights that its children's owner references would need.
  waits: Until the copy is as a fresh one.
  fix: Grant `update` on the resource's `finalizers`, and `delete` on each kind whose owners the operator changes.
OP-24:
  done: The roles that are bound to the operator's ServiceAccount are read. The advice lists what it really used.
  waits: For one copy's whole life.
  fix: Name the groups, resources and verbs.
OP-25:
  done: A quota keeps a fresh copy from getting pods. In a second case, a ready copy loses its pods under that quota.
  waits: Until the copy has settled, and in the second case for the `patience`.
  fix: Work readiness out from the workloads' statuses in every reconcile, and watch those workloads.
OP-26:
  done: The status of a settled copy is read after a restart. Conditions are looked at in every rule's cases.
  waits: Until the copy has settled.
  fix: Set conditions with `meta.SetStatusCondition`, and write `observedGeneration` each time.
OP-27:
  done: Each copy's spec is compared with what was written, in any rule's case.
  waits: No longer than those cases do.
  allowed: Defaults that the schema or a webhook puts in.
  fix: Put defaults into the schema or a mutating webhook. Patch only the metadata when you add a finalizer.
OP-28:
  done: A copy lives in a namespace that warns of pods that are not `restricted`, and the server's warnings to the operator are collected.
  waits: For one copy's whole life.
  allowed: In other rules' cases, a warning about a value that the operator only passes on.
  fix: Do what the warning says, which is usually to set a security context or to use a newer API.
OP-29:
  done: >-
    A clean run shows the operator's writes in a create, an edit and a delete. Each case then kills the operator, loses a
    reply or holds a watch back at one of those writes.
  waits: For the `patience`, and then for a resync. After a lost reply it waits that long even if a restart did not help, as kopf retries only after a minute.
  fix: Make each step idempotent, and decide from what exists and not from a phase. Give children fixed names, so that a second create is refused.
OP-30:
  done: A second replica of the operator is started, and a copy is created. Then the leader is killed, and another copy is created.
  waits: For the Lease to expire, and then for the other replica to act.
  fix: Start every controller and timer only once the replica is the leader.
OP-31:
  done: The previous release makes the sample and up to nine variants with options on. Then your install is applied over it.
  waits: Until every copy has settled, before the upgrade and after it.
  allowed: Whatever a mere restart of the previous release changes. Pods that restart are advice, and so is a child without data that is replaced or deleted.
  fix: Keep children's names, selectors and claim templates as they were, or migrate them on purpose.
OP-32:
  done: Edits that work by themselves are combined, undone and made again, with deletions and faults between them. A series that fails is shrunk.
  waits: For the `patience`, and then for a resync.
  allowed: The same as under OP-16.
  fix: Reconcile from the whole present spec, and not from what has changed. Do not return after the first difference without a requeue.
OP-33:
  done: Each switch that is off is turned on by itself.
  waits: Until the copy has settled.
  allowed: A fault that is gone once the option's other fields are set, as the option did need something else.
  fix: Give the option's other fields defaults, or require them in the schema.
OP-34:
  done: Fresh resources get other values in their fields, and each value is looked for in the children and the status.
  waits: Until the copy has settled.
  allowed: >-
    Only an `enabled` switch or a value that Kubernetes defines, such as `resources`, gets advice. Any other field may
    act later, or on the operand. A field that shows once the switches near it are on is not judged.
  fix: Pass the value on, or take the field out of the schema.
OP-35:
  done: An edit gives the pods an image, a node selector or an affinity with which they cannot start. Then it is undone.
  waits: For the `patience`, and then for a resync.
  allowed: A broken pod that only its StatefulSet's `OrderedReady` keeps is advice, as Kubernetes itself waits for that pod.
  fix: Apply the spec before you wait for pods. Replace a pod that is neither ready nor up to date.
OP-36:
  done: The rollout of OP-35 is left stuck, and the status and the other pods are looked at.
  waits: For the `patience`.
  allowed: A status that says `Available` or that names no generation, as it may be true of the old pods.
  fix: Say Ready for a generation only once the workload's updated replicas are ready. Replace one pod at a time.
OP-37:
  done: >-
    A Secret or ConfigMap that the sample refers to is changed, or is deleted and restored. The children are compared
    with those of a copy for which the operator was also restarted.
  waits: For the `patience`, and then for a resync.
  fix: Watch Secrets and ConfigMaps, and map each to the resources that name it.
OP-38:
  done: A Secret or ConfigMap is changed that a pod reads through a variable or a `subPath`.
  waits: For the `patience`.
  allowed: A mounted file without a `subPath`, which the kubelet keeps up to date.
  fix: Put a hash of the content into an annotation of the pod template.
OP-39:
  done: >-
    A sample is deleted and made again, or its claims grow. The operator is then restarted, and its first lists show the
    earlier state. For a deletion only the kinds of the sample's API group lag, as each kind's cache can lag by itself.
  waits: Until the copy has settled.
  allowed: >-
    An operator whose lists all ask for the current state passes, as only one with `resourceVersion=0` may be answered
    from the past. A child that is no workload and holds no data is advice.
  fix: Delete with the uid as a precondition, and check a child's owner by uid. A stale cache then does no harm.
OP-40:
  done: Edits restart the members, add or remove one, or do both at once. The fields under `values` come first.
  waits: For 60 s after the last sign of progress, or longer if the sample was slow to come up.
  allowed: An edit with which a fresh resource does not come up either.
  fix: Tell the operand of each member that joins or leaves, and finish one change before you begin the next.
OP-41:
  done: One member is killed, all are, or each in turn. One is cut off for 20 s. A kill or a cut also strikes in the middle of an edit.
  waits: For 60 s after the last sign of progress, or longer if the sample was slow to come up.
  allowed: Data that is lost in the crash. With `data`, new values must be taken afterwards.
  fix: Let members find each other by name and not by address. Handle the case in which no member is running.
OP-42:
  done: Values are written before each edit of OP-40, a drain or an upgrade, and are read after it.
  waits: Until the sample is up again.
  allowed: Without `data`, claims that are replaced one by one are advice, as members may copy from each other.
  fix: Wait until a replica has caught up before a failover, and move data off a member before you remove it.
OP-43:
  done: Ready members and endpoints are counted through the changes of OP-42, but for growth. Members that run the same image are one group.
  waits: Until the sample is up again.
  allowed: A Service without an endpoint for up to 30 s. Several members on one drained node.
  fix: Restart the next member only once the last is ready, and fail over before you restart the primary.
OP-44:
  done: One node is drained, three in turn, and one in the middle of an edit.
  waits: For 60 s after the last sign of progress, or longer if the sample was slow to come up.
  fix: Let each disruption budget allow one eviction, or fail over when the primary's node is cordoned.
OP-45:
  done: Before and after the upgrade of OP-31, dry runs edit and delete each stored resource. At the end they are really deleted.
  waits: Until each is gone, or has settled.
  allowed: What the previous release refused too.
  fix: Apply stricter validation only to values that change, and never to a resource that is being deleted.
OP-46:
  done: Secrets and Services are compared before and after the upgrade of OP-31.
  waits: Until every copy has settled.
  allowed: A key that is a file, such as a certificate, may change.
  fix: Read a password from where the previous release kept it. Change a selector only once the pods have the new labels.
