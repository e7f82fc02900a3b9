"""Opens local pages in headless Chromium, which can resolve no name and so reaches no network."""

import base64
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from testcluster.api import Json
from testcluster.console import HarnessError

_FLAGS = (
    "--headless",
    "--no-sandbox",  # Chromium refuses to run as root without this.
    "--disable-gpu",
    "--disable-extensions",
    "--hide-scrollbars",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
)
# Chromium reads DevTools commands from descriptor 3, and answers on 4.
_WITH_PIPES = 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null'
_WINDOW_HEIGHT = 800


class Browser:
    """One tab, driven through the DevTools protocol."""

    def __init__(self, commands: IO[bytes], answers: IO[bytes]) -> None:
        self._commands, self._answers = commands, answers
        self._unread, self._last_id, self._width = b"", 0, 0
        self._events: list[Json] = []
        self._session: Json = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", targetId=target["targetId"], flatten=True)
        self.call("Page.enable")
        self.call("Network.enable")

    def open(self, page: Path, width: int) -> None:
        """Return once the page has loaded in a window that is `width` CSS pixels wide."""
        self._width, self._events = width, []
        metrics = {"width": width, "height": _WINDOW_HEIGHT, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        if error := self.call("Page.navigate", url=page.resolve().as_uri()).get("errorText"):
            raise HarnessError(f"Chromium cannot open {page}: {error}")
        self.evaluate(
            "new Promise(done => document.readyState == 'complete' ? done() : addEventListener('load', done))"
        )

    @property
    def requests(self) -> list[str]:
        """The URLs that were asked for since `open`, the page's own among them."""
        sent = (each for each in self._events if each["method"] == "Network.requestWillBeSent")
        return [each["params"]["request"]["url"] for each in sent]

    def evaluate(self, expression: str) -> Any:
        """The value of some JavaScript, which the page's Content-Security-Policy does not restrict."""
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in answer:
            raise HarnessError(f"{expression} failed: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def picture(self, height: int | None = None, scale: float = 1) -> bytes:
        """A PNG of the whole page, or of its first `height` CSS pixels."""
        height = height or self.evaluate("document.documentElement.scrollHeight")
        clip = {"x": 0, "y": 0, "width": self._width, "height": height, "scale": scale}
        return base64.b64decode(self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)["data"])

    def call(self, method: str, **params: object) -> Json:
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": params, **self._session}
        self._commands.write(json.dumps(command).encode() + b"\0")
        while (message := self._next_message()).get("id") != self._last_id:
            self._events.append(message)
        if "error" in message:
            raise HarnessError(f"Chromium refused {method}: {message['error']}")
        result: Json = message["result"]
        return result

    def _next_message(self) -> Json:
        while b"\0" not in self._unread:
            if not (chunk := self._answers.read(2**20)):
                raise HarnessError("Chromium has stopped, or is not installed")
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        message: Json = json.loads(text)
        return message


@contextmanager
def browser() -> Iterator[Browser]:
    """Chromium exits when its pipe is closed, so it also goes if this process is killed."""
    with TemporaryDirectory(prefix="chromium-", ignore_cleanup_errors=True) as profile:
        command, pipe = ["sh", "-c", _WITH_PIPES, "sh", *_FLAGS, f"--user-data-dir={profile}"], subprocess.PIPE
        with subprocess.Popen(command, bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
            assert process.stdin
            assert process.stdout
            yield Browser(process.stdin, process.stdout)


def screenshot(page: Path, picture: Path, width: int, height: int | None = None, scale: float = 1) -> None:
    """Save a PNG of the whole page, or of its first `height` pixels. A `scale` of 2 suits sharp screens."""
    with browser() as opened:
        opened.open(page, width)
        picture.write_bytes(opened.picture(height, scale))
