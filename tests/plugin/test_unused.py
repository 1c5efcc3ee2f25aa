"""Installed but unused, the plugin keeps out of the way."""

HEAVY = ["kubernetes", "pydantic", "faker", "urllib3", "cryptography", "yaml", "psutil", "rattler"]


def test_it_starts_nothing_and_imports_nothing_heavy(project):
    project.write("test_it.py", f"import sys\ndef test_plain():\n    assert not sys.modules.keys() & {set(HEAVY)}")
    finished = project.pytest("--disable-plugin-autoload", "-pkubeproof").expect(0, "1 passed")
    assert "kubeproof:" not in finished.output
    assert project.run_folders() == []
    assert not (project.folder / "reports").exists()


def test_a_projects_own_kube_fixture_is_not_ours(project):
    project.write(
        "test_it.py",
        """
        import pytest

        @pytest.fixture
        def kube():
            return "mine"

        def test_plain(kube):
            assert kube == "mine"
        """,
    )
    project.pytest("--disable-plugin-autoload", "-pkubeproof").expect(0, "1 passed")
    assert project.run_folders() == []
