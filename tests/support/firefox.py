"""Drives a headless Firefox through Marionette, its own remote protocol."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
# Marionette itself turns off updates, telemetry and the like.
_PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


@contextmanager
def firefox(profile):
    """Yields a function that takes a WebDriver command's name and parameters."""
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    words = [FIREFOX, "--headless", "--offline", "--marionette", "--profile", profile]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(words, env=os.environ | {"HOME": str(profile)}, **quiet) as process:
        try:
            address = "127.0.0.1", _port(profile / "MarionetteActivePort")
            with socket.create_connection(address, 120) as link, link.makefile("rb") as answers:

                def command(name, **parameters):
                    message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
                    link.sendall(b"%d:%b" % (len(message), message))
                    _, _, error, result = _receive(answers)
                    assert not error, error
                    return result.get("value")

                _receive(answers)
                command("NewSession")
                yield command
        finally:
            process.terminate()


def _port(file):
    for _ in range(1200):
        if file.exists() and (text := file.read_text()):
            return int(text)
        time.sleep(0.1)
    raise TimeoutError("Firefox did not start.")


def _receive(answers):
    digits = b""
    while (byte := answers.read(1)) not in b":":
        digits += byte
    return json.loads(answers.read(int(digits)))
