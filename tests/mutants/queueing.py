from tests.mutants.mutant import Mutant

JOBS = "queueing/jobs.py"
DECISION = "queueing/decision.py"
FLAVORS = "queueing/flavors.py"
LIFECYCLE = "queueing/lifecycle.py"
SCHEDULER = "queueing/scheduler.py"
SNAPSHOT = "queueing/snapshot.py"
STATUS = "queueing/status.py"
STORE = "queueing/store.py"

WAITS = "        for candidate, reason, message in decision.waits:\n"
BRIEF_ADMISSION = """\
        for candidate, _, message in decision.waits:
            workload = workloads[candidate.key]
            if "too little quota" in message and not workload.get("status"):
                rival = next(w for w in workloads.values() if w["metadata"]["namespace"] == candidate.key[0]
                             and dig(w, "status", "admission"))
                status = {"admission": rival["status"]["admission"]}
                briefly = self._store.write(workload | {"status": status}, "status")
                workloads[candidate.key] = briefly | {"status": {}}
"""
UNREADY_HOLDERS_KEPT = (
    "self._roles, {m: r for m, r in self._roles.items() "
    "if isinstance(r, Holder) and not r.is_ready and r.key not in workloads}"
)
HOLDERS = "[role for role in roles.values() if isinstance(role, Holder)]"
FOUND_AT_START = f'vars(self).setdefault("_found", {HOLDERS})'
FORGETFUL = f"[h for found in [{FOUND_AT_START}] for h in {HOLDERS} if h not in found]"


def bug(name, file, old, new, fails, control="Q-03"):
    return Mutant(name, [(file, old, new)], fails, control)


MUTANTS = [
    bug(
        "webhook-misses-small-jobs",
        JOBS,
        '"value": True}] if queue_of(job) else []',
        '"value": True}] if queue_of(job) and job["spec"]["parallelism"] > 1 else []',
        {"Q-01": "it would run"},
    ),
    bug(
        "unlabelled-jobs-are-queued",
        JOBS,
        "labels_of(job).get(QUEUE_LABEL) or None",
        'labels_of(job).get(QUEUE_LABEL) or "default"',
        {"Q-02": "always to"},
    ),
    bug(
        "job-uid-label-holds-the-name",
        JOBS,
        "{UID_LABEL: uid_of(job)}",
        "{UID_LABEL: name_of(job)}",
        {"Q-03": "kueue.x-k8s.io/job-uid"},
        control="Q-04",
    ),
    bug(
        "queue-usage-counts-workloads",
        "queueing/queue_status.py",
        "used.update(holder.usage)",
        "used.update(dict.fromkeys(holder.usage, 1000))",
        {"Q-04": "reports three cpus"},
    ),
    bug(
        "double-admission-for-a-moment",
        SCHEDULER,
        WAITS,
        BRIEF_ADMISSION + WAITS,
        {"Q-07": "has a quota of 1, and 2 is admitted"},
    ),
    bug(
        "uncovered-resources-are-free",
        DECISION,
        "if missing := uncovered(candidate, self.queue):",
        "if missing := []:",
        {"Q-05": "has admission"},
    ),
    bug(
        "completion-read-by-the-wrong-name",
        LIFECYCLE,
        '("Complete", "Succeeded")',
        '("Completed", "Succeeded")',
        {"Q-06[Succeeded]": "The first Job ends"},
        control="Q-06[Failed]",
    ),
    bug(
        "failed-jobs-keep-their-quota",
        LIFECYCLE,
        '(("Complete", "Succeeded"), ("Failed", "Failed"))',
        '(("Complete", "Succeeded"),)',
        {"Q-06[Failed]": "Finished"},
        control="Q-06[Succeeded]",
    ),
    bug(
        "deleted-jobs-keep-their-quota",
        STORE,
        "self._roles, {}",
        "self._roles, {m: r for m, r in self._roles.items() if isinstance(r, Holder) and r.key not in workloads}",
        {"Q-07": "Admitted"},
    ),
    bug(
        "selector-ignored-in-choosing-a-flavor",
        FLAVORS,
        "(*candidate.selector.items(), *chosen.items())",
        "chosen.items()",
        {"Q-08": "has admission"},
    ),
    bug(
        "flavor-labels-not-removed",
        JOBS,
        '"nodeSelector": added | own.get("nodeSelector", {})',
        '"nodeSelector": own.get("nodeSelector", {})',
        {"Q-09": "are not the user's"},
    ),
    bug("strict-fifo-lets-pass", DECISION, "= quota.queue.is_strict", "= False", {"Q-10": "has admission"}, "Q-11"),
    bug("best-effort-is-strict", DECISION, "= quota.queue.is_strict", "= True", {"Q-11": "Admitted"}, "Q-10"),
    bug("youngest-first", DECISION, "each.queued_at, each.key", "-each.queued_at, each.key", {"Q-12": "has admission"}),
    bug(
        "equals-are-preempted",
        DECISION,
        "holder.priority < candidate.priority",
        "holder.priority <= candidate.priority",
        {"Q-13": "Evicted"},
    ),
    bug(
        "highest-victim-first",
        DECISION,
        "(holder.priority, -holder.admitted_at, holder.key)",
        "(-holder.priority, holder.key)",
        {"Q-13": "Evicted"},
    ),
    bug(
        "active-without-its-flavor",
        "queueing/queue_status.py",
        "inactive = queue.why_inactive(snapshot.flavors)",
        "inactive = queue.why_inactive([flavor for flavor, _ in queue.quota])",
        {"Q-14": "FlavorNotFound"},
    ),
    bug("hold-drains", LIFECYCLE, 'stop_policy == "HoldAndDrain"', 'stop_policy != "None"', {"Q-15": "Evicted"}),
    bug(
        "reclaims-by-parallelism",
        JOBS,
        "max(pod_count(job) - left, 0)",
        'max(job["spec"]["parallelism"] - left, 0) if dig(job, "status", "succeeded") else 0',
        {"Q-16[4-of-3]": "2 of 3 pods are reclaimable"},
        control="Q-16[3-of-3]",
    ),
    bug(
        "reclaimable-pods-still-charged",
        SNAPSHOT,
        "needed = min(admitted, count)",
        "needed = admitted",
        {"Q-16": "One pod of three succeeds"},
        control="Q-06[Succeeded]",
    ),
    bug("pods-ready-while-off", STATUS, "if self._reports_pods:", "if True:", {"Q-17": "PodsReady"}, "Q-23"),
    bug(
        "pods-ready-counts-active-pods",
        JOBS,
        'status.get("ready", 0) + succeeded',
        'status.get("active", 0) + succeeded',
        {"Q-18": "wanted 0, seen 1"},
    ),
    bug(
        "pods-ready-waits-for-parallelism",
        JOBS,
        "+ succeeded >= pod_count(job)",
        '+ succeeded >= job["spec"]["parallelism"]',
        {"Q-19": "job-3-of-2"},
        control="Q-18",
    ),
    bug(
        "pods-ready-ignores-succeeded-pods",
        JOBS,
        'status.get("ready", 0) + succeeded',
        'status.get("ready", 0)',
        {"Q-20": "Started"},
        control="Q-18",
    ),
    Mutant(
        "pods-ready-survives-preemption",
        [
            (
                STATUS,
                "        if self._reports_pods:\n",
                '        if self._reports_pods and not is_true(self.object, "Preempted"):\n',
            )
        ],
        {"Q-21[Preempted]": "WaitForStart"},
        "Q-21[Deactivated]",
    ),
    bug(
        "pods-ready-survives-deactivation",
        STATUS,
        "        if self._reports_pods:\n",
        "        if self._reports_pods and is_active(self.object):\n",
        {"Q-21[Deactivated]": "The ready one is deactivated"},
        control="Q-21[Preempted]",
    ),
    bug(
        "recovery-reads-as-a-start",
        LIFECYCLE,
        '"Recovered" if before in ("WaitForRecovery", "Recovered") else "Started"',
        '"Started"',
        {"Q-22": "Recovered"},
    ),
    bug(
        "always-blocks",
        SCHEDULER,
        "bool(self._settings and self._settings.block_admission)",
        "bool(self._settings)",
        {"Q-23": "Admitted"},
    ),
    bug(
        "block-lets-all-waiting-in",
        DECISION,
        "            is_blocked = block_admission\n",
        "",
        {"Q-24": "wanted at most 1, seen 2"},
        control="Q-25[deleted]",
    ),
    bug(
        "recovery-does-not-block",
        SNAPSHOT,
        'is_ready=is_true(workload, "PodsReady")',
        'is_ready=reason_of(workload, "PodsReady") != "WaitForStart"',
        {"Q-24": "has admission"},
        control="Q-25[deleted]",
    ),
    bug(
        "failed-job-still-blocks",
        STATUS,
        'and not is_true(workload, "Finished")',
        'and reason_of(workload, "Finished") != "Succeeded"',
        {"Q-25[failed]": "Admitted"},
        control="Q-25[deleted]",
    ),
    bug(
        "deleted-job-still-blocks",
        STORE,
        "self._roles, {}",
        UNREADY_HOLDERS_KEPT,
        {"Q-25[deleted]": "The unready Job is deleted"},
        control="Q-06[Succeeded]",
    ),
    bug(
        "deactivated-job-never-released",
        LIFECYCLE,
        "if jobs.is_at_rest(job) and not is_true(draft.object, DEACTIVATION_TARGET):",
        "if jobs.is_at_rest(job) and is_active(workload) and not is_true(draft.object, DEACTIVATION_TARGET):",
        {"Q-25[deactivated]": "The unready Job is deactivated"},
        control="Q-25[deleted]",
    ),
    bug(
        "job-in-backoff-still-blocks",
        DECISION,
        "not all(holder.is_ready for holder in snapshot.holders)",
        "not all([*(each.is_ready for each in snapshot.holders), *(each.is_queued for each in snapshot.candidates)])",
        {"Q-25[timed-out]": "The unready Job is timed-out"},
        control="Q-25[deleted]",
    ),
    bug(
        "a-majority-of-pods-is-ready",
        JOBS,
        "+ succeeded >= pod_count(job)",
        "+ succeeded > pod_count(job) // 2",
        {"Q-26[deadlock]": "Each is stuck with 2 pods running"},
        control="Q-23",
    ),
    bug(
        "no-block-with-a-single-queue",
        DECISION,
        "        elif is_blocked:",
        "        elif is_blocked and len(snapshot.cluster_queues) > 1:",
        {"Q-26[prevention]": "wanted at most 1, seen 2"},
        control="Q-26[deadlock]",
    ),
    bug(
        "backoff-does-not-double",
        LIFECYCLE,
        "2 ** min(count - 1, 31)",
        "(1 if count < 3 else 2 ** (count - 1))",
        {"Q-27": "backoff 2 lasts 1 s"},
    ),
    bug("backoff-has-no-maximum", LIFECYCLE, "settings.backoff_max)", "3600)", {"Q-27": "backoff 6 lasts 32 s"}),
    bug(
        "one-requeue-too-many",
        LIFECYCLE,
        "count > settings.backoff_limit",
        "count > settings.backoff_limit + 1",
        {"Q-28": "requeueState"},
    ),
    bug(
        "recovery-uses-the-start-timeout",
        LIFECYCLE,
        "+ settings.recovery_timeout",
        "+ settings.timeout",
        {"Q-29": "evicted after 3 s of 4 s"},
    ),
    bug(
        "requeued-by-creation-always",
        SNAPSHOT,
        "if requeue_by_eviction and ",
        "if False and ",
        {"Q-30[Eviction]": "The younger Job is next"},
        control="Q-30[Creation]",
    ),
    bug(
        "requeued-by-eviction-always",
        SNAPSHOT,
        "if requeue_by_eviction and ",
        "if ",
        {"Q-30[Creation]": "The evicted Job is next"},
        control="Q-30[Eviction]",
    ),
    bug(
        "no-reactivation-after-the-limit",
        LIFECYCLE,
        '    elif reason.startswith("Deactivated"):\n',
        '    elif reason.startswith("DeactivatedDue"):\n        pass\n    elif reason == "Deactivated":\n',
        {"Q-31": "Reactivated"},
        control="Q-09",
    ),
    bug(
        "usage-forgotten-at-a-restart",
        STORE,
        HOLDERS,
        FORGETFUL,
        {"Q-32": "has a quota of 3, and"},
    ),
    bug(
        "backoff-limit-needs-another-field",
        "queueing/configuration.py",
        "if requeuing.backoff_limit_count is None else",
        "if requeuing.backoff_limit_count is None or len(requeuing.model_fields_set) == 1 else",
        {"Q-33": "It times out after its last requeue"},
        control="Q-28",
    ),
    bug(
        "orphaned-workloads-keep-their-quota",
        "queueing/orphans.py",
        'if not is_true(workload, "Finished"):',
        "if False:",
        {"Q-34": "Orphan the one that has the quota"},
        control="Q-07",
    ),
    bug(
        "evicted-job-asks-for-all-its-pods",
        SNAPSHOT,
        "        count,\n        _requests(pod, count),",
        '        count := spec["podSets"][0]["count"],\n        _requests(pod, count),',
        {"Q-35": "it fits in the quota of one pod"},
        control="Q-16[3-of-3]",
    ),
    Mutant(
        "deactivation-ignored-while-waiting",
        [
            (
                SNAPSHOT,
                "is_gone or not is_active(workload):",
                'is_gone or (not is_active(workload) and reason_of(workload, "Admitted")):',
            ),
            (
                SNAPSHOT,
                'is_queued=not is_false(workload, "Requeued")',
                'is_queued=not is_false(workload, "Requeued") or not is_active(workload)',
            ),
        ],
        {"Q-36": "Deactivate the Job at the head"},
        control="Q-09",
    ),
    bug(
        "strict-fifo-ignores-priority",
        DECISION,
        "(-each.priority, each.queued_at,",
        "(0 if getattr(snapshot.cluster_queues.get(snapshot.local_queues.get((each.key[0], each.local_queue))), "
        '"is_strict", False) else -each.priority, each.queued_at,',
        {"Q-37": "An urgent Job arrives"},
        control="Q-12",
    ),
]
