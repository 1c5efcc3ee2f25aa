"""A test with real containers, which test_kind.py runs against the bundled operator."""

import pytest

from kubeproof_e2e.training import Dialect
from kubeproof_e2e.training.tester import TFJOB, TrainingTester

# Every replica serves its own name, and fetches the name at each address in TF_CONFIG. The Chief ends, and the job
# with it, once all have done so.
ROLL_CALL = r"""
mkdir /tmp/www && hostname > /tmp/www/name && httpd -p "$0" -h /tmp/www || exit 1
addresses=$(echo "$TF_CONFIG" | grep -oE '[a-z0-9.-]+:[0-9]+')
[ "$(echo "$addresses" | wc -l)" = "$1" ] || exit 2
fetch() { until timeout 3 wget -qO- "http://$1"; do sleep 0.5; done; }
for address in $addresses; do [ "$(fetch "$address/name")" = "${address%%.*}" ] || exit 3; done
touch /tmp/www/done
case $(hostname) in *-chief-0) for address in $addresses; do fetch "$address/done"; done ;; *) sleep 3600 ;; esac
"""


@pytest.mark.real_containers
def test_real_replicas_find_each_other(kube):
    tfjobs = TrainingTester(kube, TFJOB, Dialect())

    def role(replicas, port):
        ports = [{"name": tfjobs.kind.port_name, "containerPort": port}]
        container = tfjobs.container(command=["sh", "-c", ROLL_CALL, str(port), "4"], ports=ports)
        return tfjobs.role(replicas, containers=[container], nodeName=None)

    job = tfjobs.create({"Chief": role(1, 2222), "PS": role(1, 3333), "Worker": role(2, 2222)})
    with kube.step("Each replica calls all four"):
        # A name that is asked for too early is remembered as missing, by default for 30 s.
        tfjobs.succeeds(job, 120, Chief={"succeeded": 1})
