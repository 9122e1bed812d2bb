"""The main paths in Debian's Firefox, driven through its own Marionette protocol.

Playwright drives only a Firefox that it has built itself.
"""

import json
import math
import re
import socket
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest

import needletrace
from needletrace import LocateResult, Track, TrackSettings

PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0}
RIGHT, ENTER = "\ue014", "\ue007"


def until(function):
    deadline = time.monotonic() + 90
    while not (found := function()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._read()
        self.call("NewSession")
        self.call("SetWindowRect", width=1024, height=790)

    def call(self, command, **fields):
        message = json.dumps([0, 1, f"WebDriver:{command}", fields]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._read()
        assert error is None, error
        return result

    def run(self, expression):
        return self.call("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def text(self, selector):
        return self.run(f"document.querySelector('{selector}')?.textContent ?? ''")

    def expect(self, selector, words):
        until(lambda: words in self.text(selector))

    def press(self, *keys):
        steps = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.call("PerformActions", actions=[{"type": "key", "id": "keys", "actions": steps}])

    def point(self, *path, is_pressed=True):
        """A click at one point, or a drag through several."""
        steps = [{"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in path]
        if is_pressed:
            steps.insert(1, {"type": "pointerDown", "button": 0})
            steps.append({"type": "pointerUp", "button": 0})
        self.call("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def on_screen(self, *points):
        """Worked out from the main view's own pointer readout."""
        box = self.run(
            "document.querySelector('.stage .viewport').getBoundingClientRect().toJSON()"
        )
        spots = np.outer([0.1, 0.9], [box["width"], box["height"]])
        spots = np.rint(np.add(spots, [box["x"], box["y"]]))
        shown = []
        for spot in spots:
            self.point(spot, is_pressed=False)
            text = self.text(".stage .pointer").replace("\N{MINUS SIGN}", "-")
            shown.append(np.array(re.findall(r"-?[\d.]+", text)[:2], float))
        return spots[0] + (points - shown[0]) * (spots[1] - spots[0]) / (shown[1] - shown[0])

    def _read(self):
        size = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(size)))


@pytest.fixture(scope="module")
def firefox(program, tmp_path_factory):
    path, profile = program("firefox-esr", "firefox-esr"), tmp_path_factory.mktemp("firefox")
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(x)});" for name, x in PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [path, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            note = profile / "MarionetteActivePort"
            port = int(until(lambda: note.exists() and note.read_text()))
            with socket.create_connection(("127.0.0.1", port), 120) as link:
                yield Firefox(link.makefile("rwb"))
        finally:
            process.terminate()


def test_reports_open_offline(firefox, saved_clip, saved_volume):
    firefox.call("Navigate", url=(saved_clip.folder / "report.html").as_uri())
    firefox.expect(".position", "Frame 0 ")
    firefox.press("d")
    firefox.expect(".status", "Predicted")
    firefox.call("Navigate", url=(saved_volume.folder / "report.html").as_uri())
    until(lambda: firefox.run("document.querySelectorAll('tbody canvas').length") == 2)
    grey = (
        "document.querySelector('tbody canvas').getContext('2d').getImageData(30, 16, 1, 1).data[0]"
    )
    assert firefox.run(grey) > 150


def test_a_clip_is_corrected(firefox, clip):
    with needletrace.review(clip.folder) as address:
        firefox.call("Navigate", url=address)
        firefox.expect(".position", "Frame 0 ")
        firefox.press("d", RIGHT)
        firefox.expect(".position", "Frame 25 ")
        firefox.point(*firefox.on_screen((160, 20), clip.truth[25].tip_px))
        firefox.expect(".notice", "7 other frames changed")
        firefox.press("c")
        firefox.expect(".notice", "Confirmed frame 25")
    assert math.dist(Track.load(clip.folder)[25].tip_px, clip.truth[25].tip_px) < 2


def test_an_implant_is_corrected(firefox, volume):
    with needletrace.review(volume.folder) as address:
        firefox.call("Navigate", url=address)
        firefox.expect(".position", "z 10.0 mm")
        firefox.press("a")
        firefox.point(*firefox.on_screen((10.3, -24.2)))
        firefox.expect(".notice", "It is named new-1")
        firefox.press(*"rC1", ENTER)
        firefox.expect(".notice", "Renamed new-1 to C1")
        firefox.press(*"ccc")
        firefox.expect(".facts", "3 approved")
    assert LocateResult.load(volume.folder).approved == ("A1", "<b>B1</b>", "C1")


def test_a_stream_is_shown(firefox, saved_clip):
    settings, addresses = TrackSettings(fps=2, view="out-of-plane"), []
    with closing(
        needletrace.track_live(saved_clip.input, settings, show=addresses.append)
    ) as updates:
        next(updates)
        firefox.call("Navigate", url=addresses[0])
        firefox.expect(".figures", "Confidence")
        updates.close()
        firefox.expect(".banner", "No connection")
