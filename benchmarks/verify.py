"""Times `reknit verify` on the profiles that you name, or on three unlike ones: `benchmarks/verify.py [PROFILE]...`."""

import sys
import time

from reknit.lab.verify.verifier import verify
from reknit.policy.load import load_policy


def main() -> None:
    print(f"{'profile':<12} {'seconds':>8} {'cpu':>6} {'states':>7} {'moves':>7} {'findings':>9}")
    for name in sys.argv[1:] or ("default", "seamless", "patient"):
        started, cpu_started = time.perf_counter(), time.process_time()
        result = verify(load_policy(name))
        seconds, cpu = time.perf_counter() - started, time.process_time() - cpu_started
        print(f"{name:<12} {seconds:>8.1f} {cpu:>6.1f} {result.states:>7} {result.moves:>7} {len(result.findings):>9}")


if __name__ == "__main__":
    main()
