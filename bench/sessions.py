"""Real coding-agent logs: the alarms on them, the faults heard when planted in them, and the field cases."""

import subprocess
import sys
import tempfile

from bench import OFFRAIL, SHARED
from bench.rules import score, suites


def main() -> None:
    scorer = [sys.executable, SHARED / "bench" / "score_sessions.py", "--command", OFFRAIL, "--list"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*scorer, SHARED / "data" / "sessions"], cwd=folder, check=True)
        score(folder, *suites("field"))


if __name__ == "__main__":
    main()
