"""``python -m bench [NAME...]`` runs the named benchmarks, by default all that need no model of your own.

``python -m bench against COMMIT`` compares this tree with an earlier one.
"""

import pkgutil
import subprocess
import sys

import bench

ONLY_BY_NAME = {"against", "repair", "entailment"}

if not bench.SHARED.exists():
    sys.exit(
        f"The benchmarks read their data and scorers from {bench.SHARED}; set OFFRAIL_SHARED if they are elsewhere."
    )
if sys.argv[1:2] == ["against"]:
    sys.exit(subprocess.run([sys.executable, "-m", "bench.against", *sys.argv[2:]]).returncode)
found = [module.name for module in pkgutil.iter_modules(bench.__path__) if not module.name.startswith("_")]
failed = False
for name in sys.argv[1:] or [name for name in found if name not in ONLY_BY_NAME]:
    print(f"\n## {name}", flush=True)
    failed |= subprocess.run([sys.executable, "-m", f"bench.{name}"]).returncode != 0
sys.exit(failed)
