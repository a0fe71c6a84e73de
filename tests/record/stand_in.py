"""Behaves like a program built with Score-P: it copies a recorded run to where it is told to.

Its arguments are the run, the run to give under a filter, and words that change what it does.
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path

plain, filtered, *words = sys.argv[1:]
log = Path("calls.jsonl").absolute()
call = {"words": words, "input": sys.stdin.read() if "read" in words else None, **os.environ}
with log.open("a") as file:
    file.write(json.dumps(call) + "\n")
number = len(log.read_text().splitlines())
print("the program's own output", flush=True)

os.chdir("/")
if "unmeasured" in words:
    sys.exit()
folder = Path(os.environ["SCOREP_EXPERIMENT_DIRECTORY"])
folder.mkdir()
(folder / "scorep.cfg").touch()
if f"fail-{number}" in words:
    sys.exit(7)
if f"hang-{number}" in words:
    print(f"hanging {os.getpid()}", flush=True)
    time.sleep(60)

filter_file = os.environ.get("SCOREP_FILTERING_FILE")
source = Path(filtered if filter_file else plain)
if filter_file:
    shutil.copy(filter_file, folder / "scorep.filter")
if os.environ["SCOREP_ENABLE_TRACING"] == "true":
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.cubex"), dirs_exist_ok=True)
if os.environ["SCOREP_ENABLE_PROFILING"] == "true":
    shutil.copy(source / "profile.cubex", folder)
sys.exit(3 if "unhappy" in words else 0)
