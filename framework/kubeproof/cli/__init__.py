"""The `kubeproof` command. Each subcommand's module is imported only when it runs."""

import argparse
import os
import sys
from importlib import import_module
from importlib.metadata import entry_points
from typing import NoReturn

from kubeproof.errors import BadInput, KubeproofError
from kubeproof.settings import ENVIRONMENT, Settings, positive
from kubeproof.system.platform import UNSUPPORTED

_INTERRUPTED, _ERROR, _BAD_USAGE = 2, 3, 4


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message} (see `{self.prog} --help`)")


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    cut = words.index("--") if "--" in words else len(words)
    try:
        if UNSUPPORTED:
            raise BadInput(UNSUPPORTED)
        arguments, others = _parser(words[0] if words else None).parse_known_args(words[:cut])
        arguments.words, arguments.after_dashes = words, words[cut + 1 :]
        if arguments.command not in ("run", "check", "sonobuoy"):
            others += words[cut:]
        if arguments.command in ("run", "check", "certify") and not any(
            word.startswith("-") and word != "-" for word in others
        ):
            arguments.selection += others  # argparse takes only one unbroken row of positional arguments.
        elif others:
            raise BadInput(f"unrecognized arguments: {' '.join(others)} (see `kubeproof {arguments.command} --help`)")
        status: int = import_module(getattr(arguments, "module", f"kubeproof.cli.{arguments.command}")).main(arguments)
    except (KubeproofError, OSError) as error:  # A full or read-only disk can strike at any write.
        print(f"kubeproof: {error}", file=sys.stderr)
        return _BAD_USAGE if isinstance(error, BadInput) else _ERROR
    except KeyboardInterrupt:
        return _INTERRUPTED
    return status


def _parser(asked: str | None) -> argparse.ArgumentParser:
    parser = _Parser(prog="kubeproof", description="End-to-end conformance testing of Kubernetes operators.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, parent: "argparse._SubParsersAction[_Parser]" = commands) -> _Parser:
        return parent.add_parser(name, help=text, description=text, allow_abbrev=False)

    check = command("check", "Look for bugs in any operator, given its install and a sample of its resources.")
    install = "manifests, their URL or -, a kustomization, a Helm chart or an OLM bundle (default: config/default)"
    check.add_argument("selection", nargs="*", metavar="INSTALL", help=install)
    sample = "a file with a resource and what it needs, or a folder of such files (default: config/samples)"
    check.add_argument("--sample", action="append", default=[], metavar="PATH", help=sample)
    example = "a file or folder with further resources, to take values from (default: the project's usual folders)"
    check.add_argument("--example", action="append", default=[], metavar="PATH", help=example)
    check.add_argument("--binary", metavar="PATH", help="run this program in place of the operator's image")
    check.add_argument("--image-archive", metavar="FILE", help="run this file from `docker save` in its place")
    check.add_argument("--values", action="append", default=[], metavar="FILE", help="values for the chart")
    check.add_argument("--namespace", metavar="NAME", help="where the objects go that name no namespace")
    check.add_argument("--operator", metavar="KIND/NAME", help="the Deployment or StatefulSet that is the operator")
    check.add_argument("--omit", action="append", default=[], metavar="KIND[/NAME]", help="leave out of the install")
    against = "report what differs from this other build: its checkout, its target file or its binary"
    check.add_argument("--against", metavar="PATH", help=against)
    check.add_argument("--upgrade-from", metavar="INSTALL", help="the previous release, or a target file for it")
    operands = "whether the sample's pods really run (default: auto, once the operator is seen to need them)"
    check.add_argument("--operands", choices=("auto", "real", "simulated"), help=operands)
    budget = "how long the run may take (default: 300, 60 with --against, or 600 with real operands)"
    check.add_argument("--budget", type=positive, metavar="SECONDS", help=budget)
    check.add_argument("--save-target", metavar="FILE", help="write the target file that these arguments stand for")
    check.add_argument("-n", dest="workers", type=int, metavar="N", help="use at most this many clusters at once")
    Settings.declare(check.add_argument)

    run = command("run", "Run conformance suites, or your own tests. Arguments after -- go to pytest.")
    run.add_argument("selection", nargs="*", metavar="SUITE|PATH", help="default: every suite that the target claims")
    run.add_argument("-n", dest="workers", type=int, metavar="N", help="parallel workers; 0 runs in one process")
    run.add_argument("--for-certificate", action="store_true", help=argparse.SUPPRESS)
    Settings.declare(run.add_argument)

    certify = command("certify", "Run whole suites, with no focus, skip or retry, and write a certificate's bundle.")
    certify.add_argument("selection", nargs="*", metavar="SUITE", help="default: every suite that the target claims")
    certify.add_argument(
        "--out", dest="kube_out", required=True, type=os.path.abspath, metavar="DIR", help="the bundle's own folder"
    )
    certify.add_argument("--key", metavar="FILE", help="sign the bundle with this PEM private key")
    certify.add_argument("-n", dest="workers", type=int, metavar="N", help="parallel workers; 0 runs in one process")
    certify.add_argument("--seed", dest="kube_seed", type=int, metavar="N", help="replay the order and names of a run")
    Settings.declare(certify.add_argument, [*ENVIRONMENT, "pool"])

    verify = command("verify", "Check a certificate's bundle, with no cluster or network.")
    verify.add_argument("folder", metavar="DIR")
    verify.add_argument("--key", metavar="FILE", help="require a signature by this PEM public key")
    verify.add_argument(
        "--catalogue", action="append", default=[], metavar="PATH", help="trust a vendor's catalogue, or folder of them"
    )

    catalogue = command("catalogue", "Write the catalogues of suites from their code.")
    catalogue.add_argument("suites", nargs="*", metavar="SUITE", help="default: your own suites, or else kubeproof's")
    catalogue.add_argument("--check", action="store_true", help="write nothing, and exit with 1 if they differ")

    command("sonobuoy", "In a Sonobuoy plugin's pod: do the certify or run after --, and hand its results over.")

    listing = command("list", "List the conformance specs.")
    listing.add_argument("suites", nargs="*", metavar="SUITE")
    listing.add_argument("--json", action="store_true")
    Settings.declare(listing.add_argument, ["selection"])

    merge = command("merge", "Join the shards of a run into one report.")
    merge.add_argument("shards", nargs="+", metavar="DIR", help="each shard's --out")
    merge.add_argument("--out", required=True, metavar="DIR", help="where the reports go")

    compare = command("compare", "Compare runs, and print a summary in Markdown.")
    compare.add_argument("runs", nargs="+", metavar="DIR", help="each run's --out")
    compare.add_argument("--earlier", nargs="*", default=[], metavar="DIR", help="runs that serve only as history")
    compare.add_argument("--out", metavar="FILE", help="write the comparison as a page of HTML")

    cluster = command("cluster", "Keep a cluster for kubectl and for repeated runs.")
    actions = cluster.add_subparsers(dest="action", required=True, metavar="up|down")
    Settings.declare(command("up", "Start it, and print its kubeconfig's path.", actions).add_argument, ENVIRONMENT)
    command("down", "Stop every kept cluster.", actions)

    clean = command("clean", "Remove what dead runs and --keep-failed have left. Live runs are spared.")
    clean.add_argument("--dry-run", action="store_true", help="only list it")
    clean.add_argument("--cluster", choices=["local", "kind", "existing"], help="also look inside this cluster")
    clean.add_argument("--cluster-name", metavar="NAME", help="kind: the reused cluster to look inside")
    Settings.declare(clean.add_argument, ["connection", "time"])

    Settings.declare(command("doctor", "Say what is missing, and how to fix it.").add_argument, ENVIRONMENT)

    # An extension's command is a module with `declare` and `main`, whose docstring is its help.
    for entry in () if asked in commands.choices else entry_points(group="kubeproof.commands"):
        module = entry.load()
        module.declare(added := command(entry.name, module.__doc__))
        added.set_defaults(module=entry.module)
    return parser
