import pytest

from kubeproof.nodes.script import FOREVER, Script, script_of


@pytest.mark.parametrize(
    ("container", "script"),
    [
        ({"command": ["sleep", "5"]}, Script(5)),
        ({"command": ["/bin/sleep"], "args": ["0.5"]}, Script(0.5)),
        ({"command": ["sh", "-c", "exit 3"]}, Script(0, 3)),
        ({"command": ["/bin/bash", "-c"], "args": ["sleep 1 && sleep 2; exit 257\n"]}, Script(3, 1)),
        ({"command": ["sh", "-c", "sleep 1; touch file; exit 0"]}, FOREVER),
        ({"command": ["sleep", "infinity"]}, FOREVER),
        ({"command": ["nginx"]}, FOREVER),
        ({}, FOREVER),
    ],
)
def test_the_vocabulary(container, script):
    assert script_of(container) == script
