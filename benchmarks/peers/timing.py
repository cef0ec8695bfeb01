"""How either side times its work and hands back its answers. It needs only Python."""

import json
import sys
from pathlib import Path
from time import perf_counter

_PATIENCE = 3  # seconds, after which no further repeat starts


def serve(cases):
    """Runs the case named on the command line, which gives functions by name."""
    case, folder = sys.argv[1], Path(sys.argv[2])
    results = {}
    for name, work in cases[case](folder).items():
        times = []
        while len(times) < 9 and sum(times) < _PATIENCE:
            started = perf_counter()
            answer = work()
            times.append(perf_counter() - started)
        results[name] = {"answer": answer, "seconds": min(times)}
    print("\n" + json.dumps(results))
