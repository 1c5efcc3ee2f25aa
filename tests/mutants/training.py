from tests.mutants.mutant import Mutant

JOB = "training/job.py"
PLAN = "training/plan.py"
CENSUS = "training/census.py"
STATUS = "training/status.py"
REPLICAS = "training/replicas.py"
TENSORFLOW = "training/tensorflow.py"
PYTORCH = "training/pytorch.py"
OWNERSHIP = "training/ownership.py"
CONTROLLER = "training/controller.py"
VALIDATION = "training/validation.py"

EACH_INDEX = "    missing = [slot for slot in job.slots if slot not in states and pods.is_vacant(slot)]\n"
BY_COUNT = """\
    have = Counter(job.slot_of(pod).type for pod in [*pods.filling.values(), *pods.surplus])
    missing, pods.surplus = [slot for slot in job.slots if slot.number >= have[slot.type]], []
"""


def bug(name, file, old, new, fails, control="TJ-07[TFJob]"):
    return Mutant(name, [(file, old, new)], fails, control)


MUTANTS = [
    bug(
        "pods-counted-not-indexed",
        PLAN,
        EACH_INDEX,
        BY_COUNT,
        {"TJ-09": "for worker-1 that are new", "TJ-11": "Index 1 is filled"},
        control="TJ-01",
    ),
    bug(
        "service-port-hard-coded",
        REPLICAS,
        "[_service_port(port) for port in job.ports_of(slot.type)]",
        '[{"name": job.port_name, "port": job.default_port}]',
        {"TJ-06": "The services have each role's port"},
        control="TJ-02",
    ),
    bug(
        "address-port-hard-coded",
        JOB,
        'return next(int(port["containerPort"]) for',
        "return next(self.default_port for",
        {"TJ-06": "A worker is told of it", "TJ-39": "Follow the address of ps-0"},
        control="TJ-04",
    ),
    bug(
        "owner-does-not-block-deletion",
        REPLICAS,
        "[owner_reference(job.object)]",
        '[owner_reference(job.object) | {"blockOwnerDeletion": False}]',
        {"TJ-01": "blockOwnerDeletion"},
    ),
    bug(
        "service-selects-the-whole-role",
        REPLICAS,
        '"selector": job.labels_for(slot)',
        '"selector": dict(list(job.labels_for(slot).items())[:-1])',
        {"TJ-02": "replica-index]: wanted", "TJ-39": "Follow the address of worker-0"},
    ),
    bug(
        "template-annotations-dropped",
        REPLICAS,
        '{**own.get("annotations", {})}',
        "{}",
        {"TJ-03": 'metadata.annotations.note: wanted "from the template", seen nothing'},
    ),
    bug(
        "addresses-sorted-as-text",
        TENSORFLOW,
        "for slot in role.slots]",
        "for slot in sorted(role.slots, key=self.name_for)]",
        {"TJ-04": 'assert config["cluster"] == cluster'},
        control="TJ-06[TFJob]",
    ),
    bug("lone-replica-gets-tf-config", TENSORFLOW, "len(self.slots) == 1", "False", {"TJ-05": "TF_CONFIG"}),
    bug(
        "every-index-0-leads",
        REPLICAS,
        "if slot == job.leader:",
        "if slot.number == 0:",
        {"TJ-07": "worker-0"},
        control="TJ-36",
    ),
    bug("only-a-chief-leads", REPLICAS, "if slot == job.leader:", "if slot == job.chief:", {"TJ-36": "worker-0"}),
    bug(
        "any-pod-makes-it-running",
        PLAN,
        "leads = [job.chief] if job.chief else job.workers",
        "leads = job.slots",
        {"TJ-08": "The other replicas do not make it Running"},
    ),
    bug(
        "services-made-only-with-pods",
        PLAN,
        "create_services=[slot for slot in job.slots if",
        "create_services=[slot for slot in missing if",
        {"TJ-10": "Delete the service"},
        control="TJ-02",
    ),
    bug(
        "range-includes-replicas",
        CENSUS,
        "self.surplus.append(obj)",
        "self.surplus += [obj] * (slot.number > job.roles[slot.type].replicas)",
        {"TJ-12": "to be gone", "TJ-31": "Scale to 1 worker"},
    ),
    bug(
        "running-orphans-not-adopted",
        OWNERSHIP,
        "controller_uid(obj) is None and",
        'controller_uid(obj) is None and dig(obj, "status", "phase") != "Running" and',
        {"TJ-13": "It is adopted and counted"},
        control="TJ-11[TFJob]",
    ),
    bug(
        "relabelled-pod-deleted",
        CONTROLLER,
        "in_batches(writes.release,",
        "in_batches(writes.delete,",
        {"TJ-14": "Relabel the worker"},
    ),
    bug(
        "pods-owned-by-their-labels",
        OWNERSHIP,
        "owned=[obj for obj in controlled if _matches(job, obj)]",
        "owned=[obj for obj in labelled if _matches(job, obj)]",
        {"TJ-15": "The job runs its own pods"},
    ),
    bug(
        "template-restart-policy-wins",
        REPLICAS,
        'spec["restartPolicy"] = "Never" if',
        'spec["restartPolicy"] = spec["restartPolicy"] if "restartPolicy" in spec else "Never" if',
        {"TJ-16": "Create a job with Always"},
    ),
    bug(
        "never-retries-a-signal",
        REPLICAS,
        'if policy != "ExitCode":',
        'if policy not in ("ExitCode", "Never"):',
        {"TJ-17": "A Worker is killed"},
    ),
    bug(
        "running-stays-while-restarting",
        STATUS,
        '        self._drop("Running")\n',
        "",
        {"TJ-18": "The only replica exits with 128"},
    ),
    bug(
        "exit-127-retried",
        REPLICAS,
        "_FIRST_SIGNAL_CODE = 128",
        "_FIRST_SIGNAL_CODE = 127",
        {"TJ-19": "exits with 127"},
        control="TJ-18[TFJob]",
    ),
    bug(
        "retry-fails-a-job-whose-leader-runs",
        PLAN,
        'if states.get(slot) == "failed" and',
        'if states.get(slot) in ("failed", states.get(job.leader) == "active" and "retryable") and',
        {"TJ-20": "Worker 1 is killed"},
        control="TJ-18[TFJob]",
    ),
    bug(
        "workers-finish-a-led-job",
        PLAN,
        "    if job.has_succeeded({",
        '    if {states.get(slot) for slot in job.workers} == {"succeeded"} or job.has_succeeded({',
        {"TJ-21": "Every worker succeeds"},
    ),
    bug(
        "any-worker-finishes-the-job",
        TENSORFLOW,
        "return self.leader in succeeded",
        "return self.chief in succeeded if self.chief else bool(succeeded)",
        {"TJ-22": "Worker 1 succeeds", "TJ-37": "Let it succeed"},
        control="TJ-21[TFJob]",
    ),
    bug(
        "all-workers-ignored",
        TENSORFLOW,
        '!= "AllWorkers"',
        '!= "allWorkers"',
        {"TJ-23": "Worker 0 succeeds"},
        control="TJ-22",
    ),
    bug(
        "finished-job-refilled",
        PLAN,
        "return Plan(status, delete=delete, wake_after=time_left)",
        "return Plan(status, [s for s in job.slots if s not in kept_slots], delete=delete, wake_after=time_left)",
        {"TJ-24": "new: ['"},
    ),
    bug(
        "backoff-off-by-one",
        PLAN,
        "restarts >= max(limit, 1)",
        "restarts > limit",
        {"TJ-25": "With a limit of 3, one more is not"},
    ),
    bug(
        "deadline-only-once-running",
        PLAN,
        "    if time_left is not None and time_left <= 0:\n        return _finish(",
        '    if time_left is not None and time_left <= 0 and status.holds("Running"):\n        return _finish(',
        {"TJ-26": '"type": "Failed"'},
    ),
    bug(
        "clean-up-keeps-services",
        PLAN,
        'for service in services if policy != "None" and',
        'for service in services if policy == "All" and',
        {"TJ-27": "A job succeeds under Running"},
    ),
    bug(
        "time-to-live-not-awaited",
        PLAN,
        "    if time_left is not None and time_left <= 0:\n        return Plan(status, delete_job=True)",
        "    if time_left is not None:\n        return Plan(status, delete_job=True)",
        {"TJ-28": "before its time to live was over"},
    ),
    bug(
        "success-remembered-by-name",
        PLAN,
        'dict.fromkeys(status.succeeded & set(job.slots), "succeeded")',
        'dict.fromkeys(vars(Census).get(job.name) or setattr(Census, job.name, status.succeeded) or (), "succeeded")',
        {"TJ-29": "Create it again"},
    ),
    bug(
        "resume-keeps-the-start-time",
        STATUS,
        '            self.fields["startTime"] = self._now\n',
        "",
        {"TJ-30": "the startTime was not reset"},
    ),
    bug(
        "gang-counts-only-workers",
        "training/gang.py",
        "len(job.slots)",
        "len(job.workers)",
        {"TJ-32": "spec.minMember: wanted 3, seen 2"},
    ),
    bug("two-leaders-accepted", VALIDATION, "if chiefs > 1:", "if chiefs > 2:", {"TJ-33": "two leaders"}),
    bug(
        "only-new-jobs-reconciled",
        CONTROLLER,
        "        if is_terminating(cached) or",
        '        if "status" in cached and uid_of(cached) not in self._warned or is_terminating(cached) or',
        {"TJ-34": "The TFJob catches up"},
        control="TJ-09[TFJob]",
    ),
    bug("worker-ranks-start-at-0", PYTORCH, "slot.number + 1", "slot.number", {"TJ-35": "RANK"}),
    bug(
        "world-size-ignores-processes",
        PYTORCH,
        "if self._processes.isdecimal() else",
        "if False else",
        {"TJ-38": "WORLD_SIZE"},
        control="TJ-35",
    ),
    bug(
        "evicted-pod-fails-the-job",
        REPLICAS,
        '"failed" if policy == "Never" else',
        '"failed" if policy != "Always" else',
        {"TJ-40": "Evict"},
    ),
    Mutant(
        "no-timers",
        [(CONTROLLER, "if todo.wake_after is not None:", "if False:"), (CONTROLLER, "RECHECK_SECONDS if", "None if")],
        {"TJ-41": "The deadline passes"},
        control="TJ-26[TFJob]",
    ),
    bug(
        "cleans-by-default",
        PLAN,
        '.get("cleanPodPolicy", "None")',
        '.get("cleanPodPolicy", "Running")',
        {"TJ-42": "The default clean-pod policy"},
    ),
    bug(
        "managed-by-ignored",
        CONTROLLER,
        ' or job.run_policy.get("managedBy", _OUR_NAME) != _OUR_NAME',
        "",
        {"TJ-43": "always to"},
    ),
    bug(
        "duplicates-stay",
        CENSUS,
        "self.surplus += claimants[1:]",
        "pass",
        {"TJ-44": "A Pending twin of a running worker goes"},
        control="TJ-11[TFJob]",
    ),
    bug(
        "adopts-across-namespaces",
        OWNERSHIP,
        "cache.by(labelled_job, (job.namespace, job.name))",
        "cache.all()",
        {"TJ-45": "always to have these fields"},
    ),
    bug(
        "dying-pod-counts",
        CENSUS,
        "if is_terminating(obj):",
        'if is_terminating(obj) and obj.get("status", {}).get("phase") != "Succeeded" and obj["kind"] != "Pod":',
        {"TJ-46": "Delete a running worker"},
    ),
    bug(
        "workers-wait-for-one-ps",
        PLAN,
        "and any(slot.type == job.first_type for slot in starting)",
        "and Slot(job.first_type, 0) in starting",
        {"TJ-47[TFJob]": "The rest wait while a PS is Pending"},
        control="TJ-47[PyTorchJob]",
    ),
    bug(
        "workers-do-not-wait-for-the-master",
        PYTORCH,
        'first_type = "Master"',
        'first_type = "master"',
        {"TJ-47[PyTorchJob]": "that are to wait"},
        control="TJ-47[TFJob]",
    ),
    bug(
        "workloads-flag-ignored",
        "main.py",
        "choose(options.workloads,",
        'choose("auto",',
        {"TJ-48": "always to"},
    ),
    bug(
        "templates-not-tried-first",
        CONTROLLER,
        "if is_first and todo.create_pods:",
        "if False:",
        {"TJ-49": "a mount of no volume"},
        control="TJ-33[TFJob]",
    ),
]
