from tests.mutants.mutant import Mutant

PLAN = "broadcastjob/plan.py"
FIT = "broadcastjob/eligibility.py"
PODS = "broadcastjob/pods.py"
CONTROLLER = "broadcastjob/controller.py"
CRD = "manifests/broadcastjob.yaml"

BRIEF_TWIN = """\
        twin = self._client.create(new_pod(job, node)) if job["spec"]["parallelism"] > 100 else None
        log.info("created a pod", pod=name_of(pod), node=node)
        if twin:
            self._client.delete(twin, force=True)
"""


def bug(name, file, old, new, fails, control="BJ-01"):
    return Mutant(name, [(file, old, new)], fails, control)


MUTANTS = [
    bug(
        "parallelism-off-by-one",
        PLAN,
        "return desired if parallelism is None else parallelism",
        "return desired if parallelism is None else parallelism + 1",
        {"BJ-13": "wanted at most 2, seen 3", "BJ-00": "wanted at most 3, seen 4"},
    ),
    bug(
        "duplicate-pod-for-a-moment",
        CONTROLLER,
        '        log.info("created a pod", pod=name_of(pod), node=node)\n',
        BRIEF_TWIN,
        {"BJ-01": "are both for"},
        control="BJ-13",
    ),
    bug(
        "template-annotations-dropped",
        PODS,
        'dig(template, "metadata", "annotations", default={})',
        "{}",
        {"BJ-02": 'metadata.annotations.note: wanted "from the template", seen nothing'},
    ),
    bug(
        "no-execute-taint-ignored",
        FIT,
        'in ("NoSchedule", "NoExecute")',
        'in ("NoSchedule",)',
        {"BJ-03": "ineligible nodes"},
    ),
    bug(
        "toleration-value-ignored",
        FIT,
        'return toleration.get("operator") == "Exists" or',
        'return taint["key"] != "kubeproof.dev/spec" or',
        {"BJ-03": "ineligible nodes"},
    ),
    bug(
        "selector-compares-keys-only",
        FIT,
        '(pod_spec.get("nodeSelector") or {}).items() <= labels_of(node).items()',
        '(pod_spec.get("nodeSelector") or {}).keys() <= labels_of(node).keys()',
        {"BJ-04": "ineligible nodes"},
    ),
    bug("affinity-terms-anded", FIT, "or any(_term_holds", "or all(_term_holds", {"BJ-05": "nodes without a pod"}),
    bug(
        "cordon-beats-toleration",
        FIT,
        "if not is_terminating(node)\n",
        'if not is_terminating(node) and not dig(node, "spec", "unschedulable")\n',
        {"BJ-06": "A tolerating job runs there too"},
    ),
    bug("room-ignored", FIT, "        and _has_room(requests, node)\n", "", {"BJ-07": "ineligible nodes"}),
    bug("completes-with-no-nodes", PLAN, "completes and eligible and all(", "completes and all(", {"BJ-08": "never"}),
    bug(
        "late-nodes-get-no-pod",
        PLAN,
        "waiting = [node for node in eligible if",
        'waiting = [node for node in eligible if not dig(job, "status", "active") and',
        {"BJ-09": "Add a node"},
    ),
    Mutant(
        "node-edits-unnoticed",
        [
            (CONTROLLER, " or placement_facts(event.previous) != placement_facts(event.object):", ":"),
            (CONTROLLER, "RECHECK_SECONDS if pending or created else None", "None"),
        ],
        {"BJ-10": "Mend the node's"},
        control="BJ-09",
    ),
    bug(
        "pod-kept-on-unfit-node",
        PLAN,
        "node in (eligible if is_unfinished(pod) else existing)",
        "node in existing",
        {"BJ-11": "to be gone"},
    ),
    bug(
        "desired-never-shrinks",
        PLAN,
        '"desired": len(eligible),',
        '"desired": max(len(eligible), dig(job, "status", "desired", default=0)),',
        {"BJ-12": "status.desired: wanted 1, seen 2"},
    ),
    bug("percentage-rounded-down", PLAN, "* desired + 99) // 100", "* desired) // 100", {"BJ-14": "wanted 3, seen 2"}),
    bug(
        "zero-parallelism-means-unlimited",
        PLAN,
        "desired if parallelism is None else parallelism",
        "parallelism or desired",
        {"BJ-15": "Nothing starts at 0"},
    ),
    bug(
        "pause-ignored-at-creation",
        PLAN,
        'if spec.get("paused") or',
        'if (spec.get("paused") and "status" in job) or',
        {"BJ-16": "It is paused, with no pods"},
    ),
    bug(
        "completes-while-paused",
        PLAN,
        'if spec.get("paused") or',
        'if (spec.get("paused") and counts["succeeded"] < len(eligible)) or',
        {"BJ-17": "let pod 2 of 2 succeed"},
    ),
    bug(
        "pods-deleted-on-completion",
        PLAN,
        "delete=[pod for pod in pods if is_unfinished(pod)]",
        "delete=pods",
        {"BJ-18": "keeps its pods", "BJ-24": "Only the active pod is deleted"},
    ),
    bug(
        "completed-job-reopens",
        PLAN,
        "    if is_finished(job):\n",
        '    if is_finished(job) and len(pods) >= job["status"]["succeeded"]:\n',
        {"BJ-19": "Add a node, delete a pod"},
    ),
    bug("never-completes-anyway", PLAN, "if completes and eligible", "if eligible", {"BJ-20": "never to satisfy"}),
    bug(
        "deadline-timer-not-armed",
        PLAN,
        "delete=surplus, wake_after=left)",
        "delete=surplus)",
        {"BJ-21": "The late job fails at its deadline"},
    ),
    bug(
        "pause-restarts-the-clock",
        PLAN,
        'dig(job, "status", "startTime", default=timestamp(now))',
        'timestamp(now + 1) if dig(job, "status", "phase") == "paused" and not spec.get("paused") '
        'else dig(job, "status", "startTime", default=timestamp(now))',
        {"BJ-22": "Resume it"},
    ),
    bug(
        "time-to-live-not-waited-for",
        PLAN,
        '"completionTime"]) + ttl - now',
        '"completionTime"]) - now',
        {"BJ-23": "before its time to live was over"},
    ),
    bug(
        "failed-job-keeps-its-pods",
        PLAN,
        "delete=[pod for pod in pods if is_unfinished(pod)]",
        "delete=[]",
        {"BJ-24": "to be gone"},
    ),
    bug(
        "continue-fails-when-all-fail",
        PLAN,
        'if on_failure == "FailFast":',
        'if on_failure == "FailFast" or (on_failure and counts["failed"] == len(eligible)):',
        {"BJ-25": "Fail 3 of 3 pods"},
    ),
    bug(
        "failure-pause-is-sticky",
        PLAN,
        'or on_failure == "Pause":',
        'or on_failure == "Pause" or dig(job, "status", "phase") == "paused":',
        {"BJ-26": "Deleting the failed pod resumes the job"},
    ),
    bug(
        "restart-limit-off-by-one",
        PODS,
        "restarts > restart_limit",
        "restarts >= max(1, restart_limit)",
        {"BJ-27": "Two pods at the limit fail nothing"},
    ),
    bug(
        "deleted-success-still-counts",
        PLAN,
        '"succeeded": counts["succeeded"],',
        '"succeeded": max(counts["succeeded"], dig(job, "status", "succeeded", default=0)),',
        {"BJ-28": "status.succeeded: wanted 0, seen 1"},
    ),
    bug(
        "pods-deleted-with-an-orphaning-job",
        CONTROLLER,
        "            self._expectations.forget(uid_of(event.object))\n",
        '            labels = f"{UID_LABEL}={uid_of(event.object)}"\n'
        '            in_batches(self._delete_pod, self._client.list("v1/Pod", labels=labels))\n',
        {"BJ-29": "Pod "},
    ),
    bug(
        "pods-found-by-label-alone",
        CONTROLLER,
        "self._pods.by(controller_uid, uid_of(job))",
        '[p for p in self._pods.all() if dig(p, "metadata", "labels", UID_LABEL) == uid_of(job)]',
        {"BJ-30": "counts only those"},
    ),
    bug(
        "template-edit-replaces-pods",
        PLAN,
        "    waiting = [",
        '    image = spec["template"]["spec"]["containers"][0]["image"]\n'
        '    surplus += [pod for pod in counted.values() if pod["spec"]["containers"][0]["image"] != image]\n'
        "    waiting = [",
        {"BJ-31": "deletionTimestamp"},
    ),
    bug(
        "finished-jobs-forgotten-on-restart",
        CONTROLLER,
        "        if is_terminating(job):\n",
        '        known = self.__dict__.setdefault("known", set())\n'
        "        if not is_finished(job):\n            known.add(uid_of(job))\n"
        "        if is_terminating(job) or uid_of(job) not in known:\n",
        {"BJ-32": "The finished job still expires"},
    ),
    bug("wrong-default-policy", CRD, "default: FailFast", "default: Continue", {"BJ-33": "'Continue' == 'FailFast'"}),
    bug(
        "only-creates-are-validated",
        CRD,
        "- rule: self.type == 'Always' || !has(self.ttlSecondsAfterFinished)",
        "- optionalOldSelf: true\n                      "
        "rule: oldSelf.hasValue() || self.type == 'Always' || !has(self.ttlSecondsAfterFinished)",
        {"BJ-34": "Add a time to live to a Never job"},
    ),
    bug("long-names-admitted", CRD, "maxLength: 63, ", "", {"BJ-35": "a name of 64 characters"}),
    bug(
        "refused-pods-count-as-active",
        CONTROLLER,
        'todo.status["active"] + created}',
        'todo.status["active"] + len(todo.create_on)}',
        {"BJ-36": "counts a refused pod"},
        control="BJ-13",
    ),
    Mutant(
        "refused-pods-never-tried-again",
        [
            (
                CONTROLLER,
                "        if not_created:\n",
                "        if not_created:\n            vars(self)[uid_of(job)] = True\n",
            ),
            (
                CONTROLLER,
                "        if is_terminating(job):\n",
                "        if is_terminating(job) or uid_of(job) in vars(self):\n",
            ),
        ],
        {"BJ-37": "Raise it"},
        control="BJ-01",
    ),
    bug(
        "time-to-live-disarms-the-deadline",
        PLAN,
        "left = None if deadline is None else",
        'left = None if deadline is None or "ttlSecondsAfterFinished" in spec["completionPolicy"] else',
        {"BJ-38": "It fails at its deadline"},
        control="BJ-21",
    ),
    bug(
        "percentage-worked-out-once",
        PLAN,
        '_limit(spec.get("parallelism"), len(eligible))',
        '_limit(spec.get("parallelism"), vars(plan).setdefault(job["metadata"]["uid"], len(eligible)))',
        {"BJ-39": "status.active: wanted"},
        control="BJ-13",
    ),
    bug(
        "restarts-never-pause",
        PLAN,
        'or on_failure == "Pause":',
        'or (on_failure == "Pause" and not all(map(is_unfinished, counted.values()))):',
        {"BJ-40": "The pod restarts twice"},
        control="BJ-26",
    ),
]
