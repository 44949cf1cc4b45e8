import argparse
import asyncio
import os
import platform
from pathlib import Path

import orjson

from benchmarks import accuracy, startup

BENCHMARKS = {"accuracy": accuracy.measure, "startup": startup.measure}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Run nothing else meanwhile.")
    parser.add_argument("name", choices=BENCHMARKS)
    parser.add_argument("--json", action="store_true", help="print the result on one line")
    parser.add_argument("--data", type=Path, default=os.environ.get("PAREVO_SCIFACT", "data/scifact"), help="SciFact")
    arguments = parser.parse_args()
    if not (arguments.data / "corpus.jsonl").exists():
        parser.error(f"SciFact is not in {arguments.data}: run `parevo data scifact`, or give --data")
    result = asyncio.run(BENCHMARKS[arguments.name](arguments.data))
    result["hardware"] = {"machine": platform.machine(), "cores": os.cpu_count()}
    print(orjson.dumps(result, option=0 if arguments.json else orjson.OPT_INDENT_2).decode())


if __name__ == "__main__":
    main()
