"""A vendor's installed package with a small suite of its own, and its operator."""

import os

from kubeproof_reports.certificate.catalogue import Catalogue, Entry, store

SECRET = "correct-horse-battery"
FILES = {
    "site/widgets-2.5.dist-info/METADATA": "Metadata-Version: 2.1\nName: widgets\nVersion: 2.5\n",
    "site/widgets-2.5.dist-info/entry_points.txt": "[kubeproof.suites]\nwidgets = widgets:SUITE\n",
    "site/widgets/__init__.py": """
        import pathlib, kubeproof

        class Feature(kubeproof.Feature):
            BASICS = "basics"
            GLITTER = "glitter", kubeproof.Level.EXTENDED

        SUITE = kubeproof.Suite(pathlib.Path(__file__).parent, Feature, dict)

        def insist(claim, why):
            assert claim, why  # pytest does not rewrite this one, so -O would remove it.
    """,
    "site/widgets/test_widgets.py": '''
        import os, pathlib, pytest
        from kubeproof import conformance
        from tests.samples import config_map
        from widgets import Feature, insist

        @conformance("W-1", feature=Feature.BASICS)
        def test_passes(kube):
            """It MUST start without the key's password."""
            assert "KUBEPROOF_KEY_PASSWORD" not in os.environ

        @pytest.mark.serial
        @conformance("W-2", feature=Feature.BASICS)
        def test_fails(kube):
            """It MUST keep its secret."""
            if os.environ.get("WIDGETS") == "hang":
                pathlib.Path("hanging").touch()
                kube.eventually(kube.create(config_map("map")), timeout=600).gone()
            with kube.operator.stopped():
                if os.environ.get("WIDGETS") == "rebuild":
                    pathlib.Path("operator/main.py").write_text(pathlib.Path("operator/main.py").read_text() + "#")
            insist(False, kube.operator.log())

        @conformance("W-3", feature=Feature.GLITTER)
        def test_unclaimed(kube):
            """It MUST glitter."""

        @pytest.mark.real_containers
        @conformance("W-4", feature=Feature.BASICS)
        def test_needs_docker(kube):
            """It MUST run for real."""
    ''',
    "operator/main.py": """
        import os, signal
        print("up with", os.environ["WIDGET_TOKEN"], flush=True)
        signal.pause()
    """,
    "scheduler": "a binary that the dialect names",
    "target.yaml": """
        version: 1
        implementation: {name: widgeteer, version: "3", organization: Widgets, url: "https://example.com"}
        parameters:
          WIDGET_TOKEN: {description: the licence}
          SCHEDULER: {description: a scheduler, default: scheduler, path: true}
        run:
          process: {command: ["${python}", operator/main.py], artifact: operator, ready: {log: up}}
        suites:
          widgets:
            dialect: {token: "${WIDGET_TOKEN}", binary: "${SCHEDULER}"}
            knownFailures: {W-2: {reason: it is talkative}}
    """,
}


def install(project):
    for name, text in FILES.items():
        project.write(name, text)
    project.env["PYTHONPATH"] += f"{os.pathsep}{project.folder / 'site'}"
    project.env["WIDGET_TOKEN"] = SECRET
    return project


def catalogue_of_an_earlier_release(project):
    """W-1 had another requirement, and W-0 has gone since."""
    specs = [Entry(id=id, level="core", feature="basics", requirement="It MUST.", since="1.0") for id in ("W-0", "W-1")]
    store(project.folder / "site/widgets/catalogues", Catalogue(suite="widgets", release="1.0", specs=specs))
