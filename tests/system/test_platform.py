import pytest

from tests.project import finish

AS_ON_WINDOWS = """
    import runpy, sys
    import pytest

    sys.platform, real = "win32", sys.platform
    import kubeproof.system.platform
    sys.platform, sys.modules["fcntl"] = real, None
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""
PYTEST = ["pytest", "--disable-plugin-autoload", "-pkubeproof"]


@pytest.mark.parametrize(
    ("command", "status", "also"),
    [(["kubeproof", "run"], 4, ""), (PYTEST, 1, "1 passed"), ([*PYTEST, "--kube-out=out"], 4, "")],
)
def test_windows_is_told_what_to_use(project, command, status, also):
    project.write("as_on_windows.py", AS_ON_WINDOWS)
    project.write("test_it.py", "def test_ours(kube): ...\ndef test_theirs(): ...")
    finish(project.start("as_on_windows", *command)).expect(status, "run it inside WSL 2", also)
