"""One tester for each API: building its objects, and waiting for its outcomes by name."""

import pytest

pytest.register_assert_rewrite("kubeproof.testers")
