"""Runs a benchmark on this code, and then on another checkout's, such as an earlier release's.

python benchmarks/beside.py CHECKOUT claims.py coverage
"""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent

if __name__ == "__main__":
    if len(sys.argv) < 3:
        raise SystemExit(__doc__)
    other, script, *arguments = sys.argv[1:]
    for checkout in (HERE.parent, Path(other).resolve()):
        print(f"== {checkout}", flush=True)
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        subprocess.run([sys.executable, HERE / script, *arguments], env=environment, check=True)
