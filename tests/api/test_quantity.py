import itertools

import pytest
from kubernetes.utils import parse_quantity

from kubeproof.api import quantity

NUMBERS = ["0", "1", "+12", "-1.5", ".5", "3.", "1e3", "1E-3"]
SUFFIXES = ["", *"numkKMGTPE", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]


def test_a_quantity_means_what_it_does_to_the_client_library():
    texts = [*map("".join, itertools.product(NUMBERS, SUFFIXES)), 2, 0.1, 1e-05]
    assert [quantity(text) for text in texts] == [parse_quantity(str(text)) for text in texts]


@pytest.mark.parametrize("text", ["", "m", "1ki", "1mi", "1 Gi", "1GB", "NaN", "1e", "1e99999999999999999999"])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        quantity(text)
