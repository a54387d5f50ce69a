"""The `matchgap` command."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from matchgap.errors import InputError, NotebookFailed


def parser() -> argparse.ArgumentParser:
    command = argparse.ArgumentParser(prog="matchgap", description="Does a matcher treat groups differently, and why?")
    run = command.add_subparsers(required=True, dest="command").add_parser("run", help="run a study's notebooks")
    run.add_argument("study", nargs="?", default="papers", help="a .toml study file, or papers (the default)")
    run.add_argument("--out", type=Path, metavar="DIR", help="default: figures for papers, results for your own")
    run.add_argument("--only", metavar="03,06", help="run these notebooks alone")
    run.add_argument("--quick", action="store_true", help="smaller simulations and less resampling")
    run.add_argument("--refresh-notebooks", action="store_true", help="also store the outputs in notebooks/")
    return command


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    # Only the full default study may replace the committed figures.
    default = "results" if options.study != "papers" else "figures/quick" if options.quick else "figures"
    from matchgap.runner import run  # slow to import, so not for --help

    with warnings.catch_warnings():
        once = cache(lambda text: print(f"Warning: {text}", file=sys.stderr))
        warnings.showwarning = lambda message, *_, **__: once(str(message))
        try:
            run(
                options.study,
                options.out or Path(default),
                options.only,
                options.quick,
                options.refresh_notebooks,
            )
        except (InputError, OSError, NotebookFailed) as error:
            print(f"matchgap: {error}", file=sys.stderr)
            return 1 if isinstance(error, NotebookFailed) else 2
        except KeyboardInterrupt:
            print("matchgap: Interrupted. The same command resumes.", file=sys.stderr)
            return 130
    return 0
