"""Run the suites, and write one Markdown page for each."""

from __future__ import annotations

import argparse
import pkgutil
from importlib import import_module
from pathlib import Path

import torch

from benchmarks import chart, overview, report, suites

RESULTS = Path(__file__).parents[1] / "docs" / "results"


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"{', '.join(names)} (default: all that can run)")
    parser.add_argument("--out", type=Path, help="the folder to write to (default: docs/results)")
    parser.add_argument("--quick", action="store_true", help="tiny graphs; writes only to --out")
    options = parser.parse_args()
    if unknown := [name for name in options.suites if name not in names]:
        parser.error(f"there is no suite {unknown[0]!r}; choose from {', '.join(names)}")
    folder = options.out or (None if options.quick else RESULTS)

    for name in options.suites or names:
        suite = import_module(f"{suites.__name__}.{name}")
        if suite.NEEDS_GPU and not torch.cuda.is_available():
            if options.suites:
                parser.error(f"{name} needs a CUDA GPU")
            print(f"{name}: skipped, it needs a CUDA GPU")
            continue
        print(name, flush=True)
        tables = list(suite.run(options.quick))
        title = (suite.__doc__ or name).splitlines()[0].rstrip(".")
        command = f"- Command: `python -m benchmarks {name}{' --quick' * options.quick}`"
        parts = [f"# {title}\n", command, report.machine(suite.NEEDS_GPU)]
        page = "\n".join([*parts, *(table.markdown() for table in tables)])
        print(page, flush=True)
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{name}.md").write_text(page)
            for table in tables:
                if table.charted:
                    (folder / f"{name}.svg").write_text(chart.bars(table))
    if folder == RESULTS:
        (folder / "overview.svg").write_text(overview.draw(folder))


if __name__ == "__main__":
    main()
