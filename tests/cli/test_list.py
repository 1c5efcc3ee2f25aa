import json


def test_it_lists_every_spec_without_a_cluster(project):
    project.write("pytest.ini", "[pytest]\naddopts = --no-such-option")
    specs = json.loads(project.kubeproof("list", "broadcastjob", "--json").expect(0).stdout)
    assert [spec["id"] for spec in specs] == [f"BJ-{number:02}" for number in range(41)]
    assert {spec["suite"] for spec in specs} == {"broadcastjob"}
    assert {spec["level"] for spec in specs} == {"core", "extended"}
    assert all("MUST" in spec["requirement"] for spec in specs)
    assert project.run_folders() == []
