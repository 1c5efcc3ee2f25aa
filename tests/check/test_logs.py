"""What an operator's log says."""

import json

import pytest

from kubeproof.check.logs import entries_in, is_error, panic_in

GO_STACK = (
    "k8s.io/apimachinery/pkg/util/runtime/runtime.go:107\n\t/go/src/runtime/panic.go:787\n\t/w/app/site.go:42 +0x1"
)


@pytest.mark.parametrize(
    ("entry", "panic"),
    [
        (
            json.dumps(
                {"msg": "Observed a panic", "panic": "runtime error: index out of range [0]", "stack": GO_STACK}
            ),
            "runtime error: index out of range at app/site.go:42",
        ),
        (
            'Traceback (most recent call last):\n  File "/a/b.py", line 1\n  File "/a/c.py", line 2\nKeyError: \'x\'',
            "KeyError: 'x' at a/c.py:2",
        ),
        ("java.lang.NullPointerException\n\tat a.Site.run(Site.java:7)", "NullPointerException at Site.java:7"),
        (json.dumps({"level": "error", "msg": "Reconciler error", "stack": GO_STACK}), None),
        (
            "java.lang.ArithmeticException: / by zero\n\tat a.Site.run(Site.java:7)",
            "ArithmeticException at Site.java:7",
        ),
        ("java.util.NoSuchElementException\n\tat a.Site.run(Site.java:8)", "NoSuchElementException at Site.java:8"),
        ('Traceback (most recent call last):\n  File "/a/b.py", line 3\nNameError: x', "NameError: x at a/b.py:3"),
        (
            "panic: runtime error: invalid memory address\n\tsigs.k8s.io/controller-runtime/pkg/a.go:1\n"
            "\tsigs.k8s.io/kueue/pkg/queue/manager.go:9",
            "runtime error: invalid memory address at queue/manager.go:9",
        ),
        ("starting with recoverPanic=true and no-panic", None),
    ],
)
def test_panics_are_told_from_errors(entry, panic):
    assert panic_in(entry) == panic


def test_entries_that_begin_with_seconds_since_the_epoch_are_told_apart():
    log = "1.7e+09\tINFO\tstarted\n1.7e+09\tERROR\tit broke\n\tmain.go:4\n"
    assert [*map(is_error, entries_in(log))] == [False, True]


def test_colours_hide_nothing():
    log = "\x1b[32mINFO\x1b[0m started\n\x1b[31mERROR\x1b[0m it broke\n\x1b[1mKeyError: 'x'\x1b[0m\n"
    assert [(is_error(each), panic_in(each)) for each in entries_in(log)] == [(False, None), (True, "KeyError: 'x'")]
