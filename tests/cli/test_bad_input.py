import pytest

USES_KUBE = "def test_it(kube):\n    assert kube.namespace\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run", "broadcastjobs"], 4, "broadcastjobs is neither a suite (broadcastjob"),
        (["run", "broadcastjob", "--focus=nothing-is-called-this"], 5, "the selection matches no spec"),
        (["run", "--focus=("], 4, "not a regular expression"),
        (["run", "--timeout=soon=1"], 4, "unknown timeout 'soon'"),
        (["run", "--timeout-scale=0"], 4, "not a positive number"),
        (["run", "--clutser=kind"], 4, "unrecognized arguments: --clutser=kind"),
        (["run", "--target=nowhere.yaml"], 4, "no target file"),
        (["run", "test_it.py", "--assets=."], 4, "(from --assets) has no executable etcd, kube-apiserver"),
        (["run", "test_it.py", "--kubernetes-version=1.20"], 4, "the oldest supported version is 1.29"),
        (["run", "test_it.py", "--context=prod"], 4, "--context needs --cluster existing"),
        (["run", "test_it.py", "--cluster=existing", "--kubeconfig=absent"], 4, "no kubeconfig found; looked for /"),
        (["list", "nonesuch"], 4, "unknown suite 'nonesuch'"),
    ],
)
def test_it_is_named_in_a_short_message(project, arguments, status, message):
    project.write("test_it.py", USES_KUBE)
    if arguments[-1].startswith("--kubernetes-version"):
        project.env.pop("KUBEBUILDER_ASSETS", None)  # Binaries that the user gives may be of any age.
    finished = project.kubeproof(*arguments).expect(status, message)
    assert len(finished.output.splitlines()) <= 12, finished.output
    assert project.run_folders() == []


def test_a_control_plane_that_will_not_start_is_reported_once_with_its_own_words(project):
    for name in ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        project.write(f"bin/{name}", "#!/bin/sh\necho 'no space left on device'; exit 7\n").chmod(0o755)
    finished = project.run("broadcastjob", "-n2", "--assets=bin").expect(3, "`etcd --version` exited with status 7")
    assert finished.output.count("no space left on device") == 1
    assert project.results.verdict == "error"


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        ("import pytest\ndef test_it():\n    pytest.skip()", 5, "no spec ran to a pass"),
        ("import nonesuch", 3, "could not be collected"),
        ("from kubeproof import *\n@conformance('A-1', feature='f')\ndef test_it(kube): ...", 4, "its requirement"),
        ("import pytest\n@pytest.mark.conformance('A-1')\ndef test_it(kube): 'MUST'", 4, "wrong conformance marker"),
        (
            "from kubeproof import *\n" + "@conformance('A-1', feature='f')\ndef test_{}(kube): 'MUST'\n" * 2,
            4,
            "have the same id, A-1",
        ),
    ],
)
def test_a_run_that_proves_nothing_is_no_pass(project, source, status, message):
    project.write("test_it.py", source.format("a", "b"))
    finished = project.run("test_it.py")
    assert (finished.status, message in finished.output) == (status, True), finished.output
    assert project.results.verdict != "passed"


def test_an_earlier_pass_does_not_outlive_a_run_that_could_not_start(project):
    project.write("test_it.py", "def test_it():\n    assert 1")
    project.run("test_it.py").expect(0)
    project.write("out/notes.txt", "mine")
    project.run("nonesuch").expect(4)
    assert sorted(path.name for path in project.out.iterdir()) == [".kubeproof", "notes.txt"]


def test_someone_elses_files_in_the_out_folder_are_not_overwritten(project):
    theirs = project.write("out/results.json", "theirs")
    project.run().expect(4, "a results.json that is not as this kubeproof wrote it")
    assert theirs.read_text() == "theirs"
