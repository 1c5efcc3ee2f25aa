from hypothesis import given
from hypothesis import strategies as st

from kubeproof_reports.html.evidence import message_lines
from kubeproof_reports.html.timeline import Picture, Scale
from kubeproof_reports.results import Detail, Failure, Moment
from tests.reports.made import spec


@given(st.lists(st.integers(0, 600_000), min_size=1, max_size=12))
def test_later_is_never_further_left_and_all_is_in_the_picture(milliseconds):
    times = sorted(1_798_200_000 + each / 1000 for each in milliseconds)
    scale = Scale(times)
    for values in ([0, *map(scale.place, times), 100], [seconds for _, seconds in scale.ticks]):
        assert values == sorted(values)


def test_a_timeout_does_not_squeeze_what_came_before():
    scale = Scale([0, 0.1, 0.2, 30.2])
    assert scale.place(0.2) > 80
    assert [seconds for _, _, seconds in scale.quiets] == [30]


def test_among_1000_objects_the_owner_and_the_accused_keep_their_lanes():
    names = [*(f"Pod web-{number}" for number in range(999)), "Job web"]
    timeline = [Moment(at=at / 100, kind="created", object=name, text="created") for at, name in enumerate(names)]
    picture = Picture(spec("A", "failed", message="web-777 is Pending.", timeline=timeline))
    titles = [lane.title for lane in picture.lanes]
    assert (len(titles), titles[-1]) == (17, "984 more: Pod")
    assert {"Job web", "Pod web-777"} < set(titles)
    assert sum(len(lane.listed) + lane.unlisted for lane in picture.lanes) == 1000


def test_the_page_marks_what_differs_by_the_data_and_not_by_the_words():
    details = [Detail(text="3, and not 2", as_wanted=False), Detail(text="wanted 1, seen 1", as_wanted=True)]
    failure = Failure(headline="Replay:       x", details=details, step="a", not_dumped=["c"])
    assert message_lines(spec("A", message="ignored", failure=failure, replay="x")) == [
        ("Step:         a", False),
        ("", False),
        ("Replay:       x", False),
        ("  3, and not 2", True),
        ("  wanted 1, seen 1", False),
        ("", False),
        ("Not dumped:   c", False),
    ]


def test_a_row_leaves_an_older_message_only_if_the_page_has_it_elsewhere():
    message = "  wanted 1, seen 2\n\nLikely cause: a\n              b\nNot dumped:   c\nReplay:       d"
    assert message_lines(spec("A", message=message, causes=["a", "b"])) == [
        ("  wanted 1, seen 2", True),
        ("", False),
        ("Not dumped:   c", False),
        ("Replay:       d", False),
    ]
