"""Bugs that pass every spec until the API server or the operator's own process misbehaves."""

from tests.mutants.mutant import Mutant

BROADCAST = "broadcastjob/controller.py"
TRAINING = "training/controller.py"
QUEUEING = "queueing/job_controller.py"
EXPECTATIONS = "runtime/expectations.py"

FORGETS_AT_ONCE = """\
        time.sleep(0.3)  # The cache will have the pod by then.
        self._expectations.observe(uid_of(job), node)
        log.info("created a pod", pod=name_of(pod), node=node)
"""
ARMED_ONCE = """\
        if job.get("status") and not is_finished(job):
            todo.wake_after = None
        elif todo.wake_after:
            threading.Timer(todo.wake_after, self._queue.add, [key_of(job)]).start()
        if todo.delete_job:
"""
BEST_EFFORT = """\
        try:
            self._manager.write_status(job, status)
        except ApiError as error:
            if error.code == 409:
                raise
"""
REPLACES_THE_UNKNOWN = """\
            if holder and uid_of(job.object) not in self._applied_groups:
                writes.delete(holder)
            writes.put_group(group)
"""
ASKS_ONCE = """\
        if priority is not None and uid_of(job) not in self._asked:
            self._asked.add(uid_of(job))
"""
FORGETS_HAVING_ASKED = """\
        self._asked.discard(controller_uid(event.object))
        self._wake_owner(event.object)
"""
EXITS = """\
                except Unreachable:
                    os._exit(70)
                except (Conflict, NotFound):
"""

MUTANTS = {
    "broadcastjob": [
        Mutant(
            "no-expectations",
            [(BROADCAST, '        log.info("created a pod", pod=name_of(pod), node=node)\n', FORGETS_AT_ONCE)],
            {"BJ-18": "are both for"},
            control="BJ-22",
            fault="hold pods at create pods 1 for 2",
        ),
        Mutant(
            "deadline-lost-on-restart",
            [
                (BROADCAST, "import time\n", "import threading\nimport time\n"),
                (BROADCAST, "        if todo.delete_job:\n", ARMED_ONCE),
            ],
            {"BJ-21": "The late job fails at its deadline"},
            control="BJ-22",
            fault="kill at silence 1",
            timeout_scale=2,
        ),
        Mutant(
            "status-write-never-retried",
            [
                (BROADCAST, "import Event, Object,", "import ApiError, Event, Object,"),
                (BROADCAST, "        self._manager.write_status(job, status)\n", BEST_EFFORT),
            ],
            {"BJ-22": 'status.phase: wanted "paused"'},
            control="BJ-18",
            fault="500 at update broadcastjobs/status 1",
        ),
        Mutant(
            "failed-create-expected-for-ever",
            [(EXPECTATIONS, "                self._recheck_soon(owner, slot)\n", "                pass\n")],
            {"BJ-18": "nodes without a pod"},
            control="BJ-22",
            fault="timeout at create pods 1",
        ),
        Mutant(
            "broken-connection-ends-the-process",
            [
                ("runtime/manager.py", "from argparse import", "import os\nfrom argparse import"),
                ("runtime/manager.py", "    WorkQueue,\n", "    Unreachable,\n    WorkQueue,\n"),
                ("runtime/manager.py", "                except (Conflict, NotFound):\n", EXITS),
            ],
            {"BJ-18": "exited with status 70"},
            control="BJ-22",
            fault="lost-reply at create pods 1",
        ),
    ],
    "training": [
        Mutant(
            "pod-group-known-only-in-memory",
            [(TRAINING, "            writes.put_group(group)\n", REPLACES_THE_UNKNOWN)],
            {"TJ-32[TFJob]": "podgroups.scheduling.volcano.sh created: 2 without the fault, 3 with it"},
            control="TJ-01[TFJob]",
            fault="kill at create pods 1",
        ),
        Mutant(
            "server-error-fails-the-job",
            [("training/writes.py", 'error.reason in ("Invalid", "BadRequest")', "error.code not in (403, 409)")],
            {"TJ-01[TFJob]": "one for each replica"},
            control="TJ-48",
            fault="500 at create pods 3",
        ),
    ],
    "queueing": [
        Mutant(
            "workload-creation-never-retried",
            [
                (
                    QUEUEING,
                    "        store.workloads.listen(",
                    "        self._asked = set()\n        store.workloads.listen(",
                ),
                (QUEUEING, "        self._wake_owner(event.object)\n", FORGETS_HAVING_ASKED),
                (QUEUEING, "        if priority is not None:\n", ASKS_ONCE),
            ],
            {"Q-07": "wanted 1, seen 0"},
            control="Q-03",  # It has one Workload: any spec that reaches the fault loses one.
            fault="timeout at create workloads 2",
        ),
    ],
}
"""By suite."""
