"""One tester for each API: building its objects, and waiting for its outcomes by name. Internal to the suites."""

import pytest

pytest.register_assert_rewrite("kubeproof.testers")
