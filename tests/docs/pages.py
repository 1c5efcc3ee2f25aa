import re

from tests.project import ROOT


def files_in(page):
    """The code blocks that a page introduces with a file's name."""
    return dict(re.findall(r"^`([\w./]+)`:\n\n```\w+\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE))


def blocks_in(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
