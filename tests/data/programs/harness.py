#!/usr/bin/env python3
"""A test program with a harness of its own. Its cases do what the variable DO_<case> says.

It is called as `harness.py FORMAT [--list | --out=FILE] CASE...`.
"""

import json
import os
import sys
import time

NAMES = os.getenv("NAMES", "one two three four").split()
style, *arguments = sys.argv[1:]
if "--list" in arguments:
    print("The cases:", *(f"\t{name}" for name in NAMES), sep="\n")
    sys.exit(0)
out = os.getenv("CL_CONFORMANCE_RESULTS_FILENAME")
for word in arguments:
    if word.startswith("--out="):
        out = word.removeprefix("--out=")
asked = [name for name in NAMES if name in ",".join(arguments).split(",")]
others = [word for word in arguments if word not in NAMES]
if os.getenv("IGNORE_NAMES") or not arguments:
    asked = NAMES


def act(name):
    with open(f"{os.environ['TEST_FOLDER']}/log", "a") as log:
        print(os.getpid(), name, file=log)
    action = os.getenv(f"DO_{name}", "pass")
    if action == "crash":
        os.abort()
    if action == "hang":
        time.sleep(1000)
    if action == "exit":
        os._exit(0)
    return action


results = {}
for number, name in enumerate(asked, 1):
    if style == "cts":
        print(f"{name}...", flush=True)
    print(os.getenv(f"SAY_{name}", f"this is {name}"), flush=True)
    result = act(name)
    if result == "silent":
        continue
    results[name] = result
    lines = {
        "cts": {"pass": "{} passed", "fail": "{} FAILED", "skip": "{} test not supported"},
        "lines": {"pass": "[good] {}", "fail": "[bad] {}", "skip": "[skip] {}"},
        "tap": {"pass": "ok N - {}", "fail": "not ok N - {}\n# why", "skip": "ok N {} # SKIP"},
    }
    line = lines.get(style, {}).get(result, "")
    print(line.replace("N ", f"{number} ").format(name), flush=True)

failed = list(results.values()).count("fail")
if style == "tap":
    print(f"1..{len(asked)}")
elif style == "junit":
    inner = {"pass": "", "fail": '<failure message="wrong"/>', "skip": "<skipped/>"}
    cases = [f'<testcase name="{n}" time="0.5">{inner[r]}</testcase>' for n, r in results.items()]
    content = f"<testsuite>{''.join(cases)}</testsuite>"
elif style == "json":
    content = json.dumps({"run": {"tests": [{"id": n, "status": r} for n, r in results.items()]}})
elif style == "cts":
    print(f"FAILED {failed} of {len(asked)} tests." if failed else "PASSED test.")
    content = json.dumps({"cmd": sys.argv[0], "args": " ".join(others[::-1]), "results": results})
if out:
    with open(out, "w") as file:
        file.write(content)
if style == "code" and list(results.values()) == ["skip"]:
    sys.exit(77)
sys.exit(int(os.getenv("EXIT_CODE", bool(failed or not asked))))
