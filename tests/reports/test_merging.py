import json

import pytest

from kubeproof.cli import main
from kubeproof_reports.results import Results, Shard
from tests.reports.made import environment, run, saved, spec

SELECTION = ["A", "B", "C", "D"]


def shard(index, count=3, selection=SELECTION, target="example sha256:11"):
    return Shard(index=index, count=count, selection=selection, target=target)


def three(**outcomes):
    parts = [shard(index) for index in (1, 2, 3)]
    return [run(*(spec(id, outcomes.get(id, "passed")) for id in part.share), shard=part) for part in parts]


@pytest.fixture
def merge(tmp_path, capsys):
    def merge(runs):
        folders = [saved(tmp_path / f"s{number}", each) for number, each in enumerate(runs, 1)]
        status = main(["merge", *map(str, folders), f"--out={tmp_path / 'out'}"])
        return status, "".join(capsys.readouterr()).replace(f"{tmp_path}/", "")

    return merge


@pytest.mark.parametrize(
    ("outcomes", "status", "verdict"),
    [
        ({}, 0, "passed"),
        ({"B": "unsupported"}, 0, "passed"),
        ({"C": "failed", "A": "error"}, 1, "failed"),
        ({"A": "error"}, 3, "error"),
        (dict.fromkeys(SELECTION, "unsupported"), 5, "nothing_passed"),
        (dict.fromkeys(SELECTION, "known_failure"), 5, "nothing_passed"),
    ],
)
def test_the_status_follows_the_whole(merge, tmp_path, outcomes, status, verdict):
    assert merge(three(**outcomes)[::-1])[0] == status
    merged = Results.load(tmp_path / "out/results.json")
    assert (merged.verdict, merged.shard, [each.index for each in merged.merged]) == (verdict, None, [1, 2, 3])
    assert {each.id: each.outcome for each in merged.specs} == dict.fromkeys(SELECTION, "passed") | outcomes


def test_neither_a_shards_verdict_nor_its_specs_can_hide_the_other(merge):
    runs = three(B="failed")
    runs[1].verdict = "passed"
    assert merge(runs)[0] == 1
    runs = three()
    runs[1].verdict, runs[1].reason = "error", "etcd died"
    status, said = merge(runs)
    assert (status, "shard 2/3: etcd died" in said) == (3, True)


def test_shards_that_showed_nothing_make_no_pass_though_their_specs_passed(merge):
    runs = [each.model_copy(update={"verdict": "nothing_passed", "reason": "no fault fired"}) for each in three()]
    status, said = merge(runs)
    assert (status, "shard 1/3: no fault fired" in said) == (5, True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shard": None}, "s2 is not a shard"),
        ({"shard": shard(1)}, "overlap: s1 and s2 are both shard 1/3"),
        ({"shard": shard(4)}, "s2 says that it is shard 4/3"),
        ({"shard": shard(2, count=4)}, "different numbers of shards:\n  s1: 3\n  s2: 4"),
        ({"shard": shard(2, selection=["A", "B", "C", "E"])}, "only s1 selected D; only s2 selected E"),
        ({"shard": shard(2, selection=["D", "B", "C", "A"])}, "put the specs in different orders"),
        ({"shard": shard(2, target="other sha256:22"), "environment": None}, "different targets"),
        ({"environment": environment(digest="sha256:bb")}, "s2: example 1.0 (process) sha256:bb"),
        ({"environment": environment(kubernetes="v1.33.0")}, "different clusters"),
        ({"kubeproof": "0.2.0"}, "different versions of kubeproof"),
        ({"options": ["--faults"]}, "different options:\n  s1: none\n  s2: --faults"),
        ({"specs": [], "verdict": "error", "reason": "no etcd"}, "no result for B; it ended as error: no etcd"),
        ({"specs": [spec("A"), spec("B")]}, "overlap: s2 has results that are not in its share: A"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_no_earlier_pass(merge, tmp_path, change, message):
    runs = three()
    assert merge(runs)[0] == 0
    runs[1] = runs[1].model_copy(update=change)
    status, said = merge(runs)
    assert status == 4
    assert message in said
    assert [path.name for path in (tmp_path / "out").iterdir()] == [".kubeproof"]


def test_a_missing_shard_is_a_gap(merge):
    assert merge(three()[::2]) == (4, "kubeproof: gap: only 2 of the 3 shards are here; missing is 2/3\n")


def test_dumps_and_logs_come_along_and_none_replaces_another(merge, tmp_path):
    runs = three(A="failed", B="failed", C="failed")
    names = ["failures/X/log", "failures/X/log", "report.html"]
    for number, name in enumerate(names, 1):
        runs[number - 1].specs[0].attachments = [name]
        saved(tmp_path / f"s{number}", runs[0], {name: f"dump {number}", "cluster-logs/etcd.log": f"etcd {number}"})
    (tmp_path / "secret").write_text("not to be read")
    (tmp_path / "s1/cluster-logs/link").symlink_to(tmp_path / "secret")
    assert merge(runs)[0] == 1
    out = tmp_path / "out"
    dumps = [(out / name).read_text() for each in Results.load(out / "results.json").specs for name in each.attachments]
    assert dumps == ["dump 1", "dump 2", "dump 3"]
    assert sorted(path.read_text() for path in out.glob("cluster-logs/*/*")) == ["etcd 1", "etcd 2", "etcd 3"]
    [first] = [text for path in out.glob("allure-results/*-result.json") if '"jobs.A"' in (text := path.read_text())]
    assert (out / "allure-results" / json.loads(first)["attachments"][0]["source"]).read_text() == "dump 1"


@pytest.mark.parametrize("name", ["../secret", "{tmp}/secret", "link", "up/secret", "missing", ".", "nul\0"])
def test_nothing_outside_a_shards_folder_is_read(merge, tmp_path, name):
    (tmp_path / "secret").write_text("not to be read")
    (tmp_path / "s1").mkdir()
    (tmp_path / "s1/link").symlink_to(tmp_path / "secret")
    (tmp_path / "s1/up").symlink_to(tmp_path)
    runs = three(A="failed")
    runs[0].specs[0].attachments = [name.format(tmp=tmp_path)]
    status, said = merge(runs)
    assert (status, "which is not a file inside that folder" in said) == (4, True)


def test_a_shard_is_not_overwritten(tmp_path, capsys):
    folder = saved(tmp_path, run(spec("A"), shard=shard(1, 1, ["A"])))
    (folder / ".kubeproof").touch()
    assert main(["merge", str(folder), f"--out={folder}"]) == 4
    assert "would replace the shard" in capsys.readouterr().err
    assert Results.load(folder / "results.json").shard.index == 1
