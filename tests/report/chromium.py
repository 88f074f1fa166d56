"""Headless Chromium, driven over its DevTools protocol on loopback."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

from websockets.sync.client import connect

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-port=0",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
PATIENCE = 60


@dataclass
class Visit:
    problems: list[str]
    """Console messages, uncaught errors and what the browser itself complained of."""
    requests: list[str]
    """Everything that the page asked for from outside itself."""


class Tab:
    def __init__(self, socket):
        self.socket, self.ids, self.events, self.session = socket, count(1), [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        number = next(self.ids)
        self.socket.send(json.dumps({"id": number, "method": method, "params": params, **self.session}))
        while (reply := self._receive()).get("id") != number:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def visit(self, path, width=1280):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self._sent("Page.loadEventFired"):
            self._receive()
        self.evaluate("new Promise(requestAnimationFrame)")
        problems = self._sent("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded")
        urls = [event["request"]["url"] for event in self._sent("Network.requestWillBeSent")]
        return Visit(list(map(str, problems)), [url for url in urls if url != path.as_uri() and url[:5] != "data:"])

    def evaluate(self, script):
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def _receive(self):
        message = json.loads(self.socket.recv(PATIENCE))
        self.events.append(message)
        return message

    def _sent(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]


@contextmanager
def open_tab(profile):
    with subprocess.Popen(
        [PROGRAM, *FLAGS, f"--user-data-dir={profile}"], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            address = next(line.split()[-1] for line in process.stderr if line.startswith("DevTools listening"))
            with connect(address, max_size=None, proxy=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()
