import pytest

SHARING = """
    import pathlib, pytest
    from tests.samples import config_map

    @pytest.fixture(scope="module")
    def database(module_kube):
        with pathlib.Path("set-ups").open("a") as log:
            print(module_kube.namespace, file=log)
        return module_kube.create(config_map("database", state="new"))

    @pytest.mark.parametrize("n", range(3))
    def test_reads(kube, database, n):
        assert kube.namespace != database["metadata"]["namespace"]
        kube.eventually(database).exists()

    @pytest.mark.serial
    def test_alone(kube, database):
        kube.eventually(database).exists()

    def test_without_it(kube):
        assert kube._context.reservation.need.alone
"""
MISTAKES = """
    import pytest
    from tests.samples import config_map

    @pytest.fixture(scope="module")
    def database(module_kube):
        made = module_kube.create(config_map("database", state="new"))
        module_kube.throughout(module_kube.never(made).has({"data": {"state": "corrupt"}}))
        return made

    def test_unfinished(module_kube, database):
        module_kube.eventually(database)

    @pytest.mark.parametrize("n", [1])
    def test_parametrized(module_kube, database, n):
        module_kube.eventually(database)

    def test_passes_through_a_state(client, database):
        for state in ("upgrading", "done"):
            client.patch(database, {"data": {"state": state}})

    def test_an_earlier_specs_state(module_kube, database):
        module_kube.eventually(database, timeout=0.1).has({"data": {"state": "upgrading"}})

    def test_a_state_before_the_others_write(kube, module_kube, database):
        kube.patch(database, {"data": {"state": "again"}})
        module_kube.eventually(database, timeout=0.1).has({"data": {"state": "done"}})

    @pytest.fixture(scope="module")
    def broken(module_kube):
        module_kube.eventually(module_kube.create(config_map("slow")), timeout=0.1).gone()

    def test_set_up(broken):
        pass

    @pytest.fixture(scope="module")
    def wrong(kube):
        pass

    def test_scope(wrong):
        pass

    def test_breaks_the_modules_block(kube, database):
        kube.patch(database, {"data": {"state": "corrupt"}})
"""


@pytest.fixture(scope="module")
def mistakes(module_project):
    module_project.write("conftest.py", "from tests.conftest import client")
    module_project.write("test_it.py", MISTAKES)
    module_project.write("pytest.ini", "[pytest]")
    return module_project.pytest("-rA").expect(1)


@pytest.mark.nightly
def test_a_module_is_set_up_once_among_shuffled_specs_on_several_workers(warm_project):
    for name in ("test_one.py", "test_two.py"):
        warm_project.write(name, SHARING)
    warm_project.write(
        "test_others.py", "import pytest\n@pytest.mark.parametrize('n', range(4))\ndef test_it(kube, n): ..."
    )
    warm_project.run(".", "-n2").expect(0, "14 passed")
    namespaces = (warm_project.folder / "set-ups").read_text().split()
    assert sorted(each.partition("-")[0] for each in namespaces) == ["one", "two"]


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("FAILED test_it.py::test_unfinished", "checked nothing"),
        ("FAILED test_it.py::test_parametrized[1]", ""),
        ("PASSED test_it.py::test_passes_through_a_state", ""),
        ("FAILED test_it.py::test_an_earlier_specs_state", "upgrading"),
        ("FAILED test_it.py::test_a_state_before_the_others_write", "again"),
        ("ERROR test_it.py::test_set_up", "ConfigMap slow"),
        ("ERROR test_it.py::test_scope", "use the fixture `module_kube`"),
        ("FAILED test_it.py::test_breaks_the_modules_block", "Violated"),
    ],
)
def test_a_check_through_the_module_is_as_strict_as_a_specs(mistakes, line, text):
    mistakes.expect(1, line, text)


def test_a_failures_dump_has_the_modules_objects(mistakes, module_project):
    [objects] = module_project.folder.rglob("*earlier_specs_state/objects.yaml")
    assert "name: database" in objects.read_text()


def test_one_module_cannot_have_two_configurations(warm_project):
    other = "\n    @pytest.mark.operator_configuration('other')\n    def test_other(kube): ...\n"
    warm_project.write("test_it.py", SHARING + other)
    warm_project.run("test_it.py").expect(4, "give each configuration a module of its own")
