"""One archive with a folder's results, the counted sources, and what repeats the runs."""

import argparse
import sys
from pathlib import Path

from dslbench.errors import UsageError
from dslbench.experiments import chapters, load_results
from dslbench.options import flags
from dslbench.options.values import word
from dslbench.report.blinding import blinded, identities
from dslbench.report.choices import Choices
from dslbench.report.renaming import replacing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dir", type=Path, metavar="DIR", help="a folder of results")
    add("--output", type=Path, metavar="FILE", help="default: DIR/artifact.zip, or DIR/blind.zip")
    flags.add_renaming(parser)
    hidden = "for blind review: more that gives you away, such as your name or your lab's"
    add("--hide", nargs="+", action="extend", type=word, default=[], metavar="WORD", help=hidden)


def main(options: argparse.Namespace) -> int:
    from dslbench.report.bundle import archive, contents

    results, names = load_results(options.dir), dict(options.rename)
    folder = options.dir.parent if options.dir.is_file() else options.dir
    blind, secrets = bool(names or options.hide), list[str]()
    output = options.output or folder / ("blind.zip" if blind else "artifact.zip")
    if output.suffix.lower() != ".zip":
        raise UsageError(f"--output must end in .zip, unlike {output}")
    if blind:
        words = [*identities(results), *options.hide]
        secrets = [*names, *words]
        results = blinded(results, Choices(names=names), words)
        print(f"Hidden, beside paths and addresses: {', '.join(secrets)}", file=sys.stderr)
    files = contents(results, chapters(), blind)
    for secret in secrets:
        erase = replacing({secret: ""})
        if left := [name for name, text in files.items() if erase(name + text) != name + text]:
            print(f"dslbench: warning: {left[0]} still holds {secret!r}", file=sys.stderr)
    try:
        output.write_bytes(archive(files))
    except OSError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}") from error
    print(output)
    return 0
