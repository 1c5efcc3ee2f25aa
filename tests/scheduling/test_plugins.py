import threading

import pytest

from kubeproof.errors import BadInput
from kubeproof.scheduling import NodeNumber, PluginFailed, load_plugin
from kubeproof.scheduling.plugins import Plugin, as_plugins

POD, NODES = {"metadata": {"name": "pod2"}}, [{"metadata": {"name": name}} for name in ("node1", "node2")]


class Answers:
    def __init__(self, answer):
        self.filter = self.score = lambda pod, node: answer()


@pytest.mark.parametrize(
    ("verb", "answer"),
    [*(("score", each) for each in (7.0, 11, -1, True, None, "3")), *(("filter", each) for each in (True, False, ""))],
)
def test_an_answer_that_is_none_is_an_error(verb, answer):
    with pytest.raises(PluginFailed, match=rf"Answers\.{verb}\(pod2, node1\) returned {answer!r}; it must return"):
        Plugin(Answers(lambda: answer)).ask(verb, POD, NODES, 60)


def test_a_raise_shows_only_the_plugins_frames():
    with pytest.raises(PluginFailed, match=r"(?s)raised:.*test_plugins\.py.*KeyError: 'gpu'") as error:
        Plugin(Answers(lambda: {}["gpu"])).ask("score", POD, NODES, 60)
    assert "kubeproof/scheduling" not in str(error.value)


def test_a_hang_shows_where():
    forever = threading.Lock()
    with forever, pytest.raises(PluginFailed, match=r"(?s)hangs: 0 of 2 nodes.*forever\.acquire"):
        Plugin(Answers(lambda: forever.acquire(timeout=60))).ask("filter", POD, NODES, 0.5)


def test_namesakes_are_told_apart():
    assert [plugin.name for plugin in as_plugins([NodeNumber(), NodeNumber()])] == ["NodeNumber", "NodeNumber#2"]


@pytest.mark.parametrize(
    ("source", "reference", "arguments", "message"),
    [
        ("", "absent.py:A", {}, r"no plugin file /.*absent\.py"),
        ("", "mine.py", {}, "not a plugin such as file.py:Class"),
        ("class B: ...", "mine.py:A", {}, "has no class A; it has B"),
        ("class A(:", "mine.py:A", {}, r"(?s)cannot load.*line 1.*SyntaxError"),
        ("class A:\n def Score(self, pod, node): ...", "mine.py:A", {}, "has neither filter"),
        ("class A:\n weight = 0\n def score(self, pod, node): ...", "mine.py:A", {}, "positive integer, not 0"),
        ("", "kubeproof.scheduling:NodeNumber", {"revers": True}, "'revers'; it takes reverse"),
        ("", "kubeproof.scheduling:NodeNumber", {"reverse": "flase"}, "must be a bool, not 'flase'"),
        ("class A:\n def __init__(self, on=False): ...", "mine.py:A", {"on": "flase"}, "must be a bool"),
    ],
)
def test_a_wrong_plugin_or_argument_is_named(tmp_path, monkeypatch, source, reference, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(BadInput, match=message):
        Plugin(load_plugin(reference, arguments))
