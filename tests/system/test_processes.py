import queue
import sys

from kubeproof.system import processes
from tests.project import PATIENCE

FLOODS = "import signal; print('again and again\\n' * 100_000, flush=True); signal.pause()"


def test_a_process_that_floods_its_log_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "LONGEST_LOG_MIB", 1)
    reports = queue.SimpleQueue()
    places = {"log": tmp_path / "log", "registry": tmp_path, "cwd": tmp_path}
    child = processes.Child("the operator", [sys.executable, "-c", FLOODS], on_exit=reports.put, **places)
    try:
        report = reports.get(timeout=PATIENCE)
    finally:
        child.stop()
    assert report.startswith("the operator was stopped, as it had logged more than 1 MiB")
    assert report.endswith("| again and again")
