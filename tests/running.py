"""Run the commands as users do, or in this process where that is enough."""

import json
import subprocess
import sys


def start(command, *arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE}
    words = [sys.executable, "-m", f"jaxpoly.{command}", *map(str, arguments)]
    return subprocess.Popen(words, encoding="utf-8", **(pipes | options))


def finish(process, text=None, timeout=120):
    """The exit status, the output and the messages."""
    try:
        out, err = process.communicate(text, timeout)
    finally:
        process.kill()
    return process.returncode, out, err


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def assert_refused(process, message):
    status, out, err = finish(process)
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
