"""Fuzz the parsers at length, under a cap on memory: python scripts/fuzz.py [TARGET...]"""

import argparse
import faulthandler
import resource
import shutil
import sys
import tempfile
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.fuzz import fuzz
from tests.support.fuzz_targets import TARGETS

MEMORY_BYTES = 4 * 2**30


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=5000, help="inputs for each target")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first input")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")

    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    failed = 0
    for name in options.targets or TARGETS:
        folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{name}-"))
        try:
            fuzz(TARGETS[name], folder, range(options.seed, options.seed + options.rounds))
        except Exception:
            traceback.print_exc()
            failed += 1
        else:
            shutil.rmtree(folder)
            print(f"{name}: {options.rounds:,} inputs, each a result or a named error", flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
