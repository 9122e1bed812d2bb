"""The examples in the docs of commit a851481 and in today's, with inputs of the names they use.

Only three things are changed: training takes two small steps, the ports are the test's own on
127.0.0.1, and a command that waits for Ctrl-C is stopped once it has answered.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from collections import defaultdict
from contextlib import contextmanager
from glob import glob
from pathlib import Path
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import cv2
import numpy as np
import pydicom
import pyigtl
import pytest

import needletrace
from needletrace.io.dicom.clip_writer import write_dicom_clip
from needletrace.io.labels import label_from, write_labels

CHECKOUT = Path(__file__).parents[1]
BLOCK = r"```(sh|python)\n(.*?)```"
PAGES = defaultdict(list)
for page, *block in re.findall(
    rf"## (\S+)\n\n{BLOCK}", (CHECKOUT / "tests/released/examples.txt").read_text(), re.DOTALL
):
    PAGES[f"0.1.0 {page}"].append(block)
for page in "README.md", "docs/for-a-steering-lab.md", "docs/for-a-physicist.md":
    PAGES[page] = re.findall(BLOCK, (CHECKOUT / page).read_text("utf-8"), re.DOTALL)
FEWER_SAMPLES = {
    "detector.fitting.CALIBRATION_SAMPLES": 4,
    "detector.fitting.BATCH_SIZE": 4,
    "detector.adaptation.BATCH_SIZE": 4,
    "detector.adaptation._CONFIRMED_PER_BATCH": 2,
    "echoes.fitting.BATCH_SIZE": 2,
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, write_series):
    home = tmp_path_factory.mktemp("inputs") / "work"
    for folder in "recordings", "demo/clip":
        (home / folder).mkdir(parents=True)
    made = needletrace.simulate_clip(3, needletrace.ClipSettings(41, size_px=(290, 200)))
    images = [frame.pixels for frame in made.clip]
    write_dicom_clip(home / "demo/clip/clip.dcm", made.clip, 30, "demo")
    video = cv2.VideoWriter(
        home / "insertion.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 30, (290, 200), False
    )
    for image in images:
        video.write(image)
    video.release()
    for name in "crossing.mp4", "next.mp4", "recordings/a.mp4":
        shutil.copy(home / "insertion.mp4", home / name)
    reviewed = needletrace.track(home / "insertion.mp4")
    for name in "result-1", "result-2", "result-3":
        reviewed.save(home / name, report=False)
        write_labels(home / name / "labels.csv", map(label_from, made.truth[::20]))
    for name in "sma-muscle", "plus/bone", "usgra/02", "breast-usg/case2", "kept":
        (folder := home.parent / "shared/data/backgrounds" / name).mkdir(parents=True)
        cv2.imwrite(folder / "1.png", images[0])

    implant = needletrace.simulate_volume(3, needletrace.VolumeSettings(4, 4.0, pixel_mm=0.3))
    for folder in "dicom-folder", "patients/one", "export", "later-scan":
        write_series(home / folder, implant.volume)
    needletrace.locate(home / "export", dead_space_mm=5).to_rtstruct(home / "export/SS001.dcm")
    contours = pydicom.dcmread(home / "export/SS001.dcm")
    contours.Manufacturer = "A planning system"  # `check` passes over our own.
    contours.save_as(home / "export/SS001.dcm")
    shutil.copytree(home / "export", home / "exports/one")
    (home / "free.csv").write_text("id,free_length_mm\n1,60\n2,61\n3,62\n")
    return home.parent


@contextmanager
def started(arguments):
    """A command that runs until Ctrl-C. `true` stands in for the browser."""
    command, pipe = [sys.executable, "-m", "needletrace", *arguments], subprocess.PIPE
    environment = os.environ | {"BROWSER": "true"}
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=environment) as process:
        try:
            yield process
            process.terminate()  # It takes this as Ctrl-C, which a background job would ignore.
            _, errors = process.communicate(timeout=60)
            assert process.returncode == 0, errors
        finally:
            process.kill()


def first_match(pattern, lines):
    return next(found for line in lines if (found := re.search(pattern, line)))[1]


@contextmanager
def tracking_a_scanner(arguments):
    """Gives the port on which `live` serves, while a scanner of our own sends it images."""
    scanner, done = pyigtl.OpenIGTLinkServer(port=0, local_server=True), threading.Event()
    pixels = next(iter(needletrace.open_clip("insertion.mp4"))).pixels

    def scan():
        while not done.wait(0.05):
            image = pyigtl.ImageMessage(
                pixels[None], np.diag([0.2, 0.2, 1, 1]), device_name="Image"
            )
            scanner.send_message(image, wait=False)

    (thread := threading.Thread(target=scan)).start()
    own = f"igtl://127.0.0.1:{scanner.server_address[1]}"
    try:
        with started([own if "igtl://" in word else word for word in arguments]) as process:
            port = first_match(r"127\.0\.0\.1:(\d+)", process.stderr)
            first_match(r"(\d+) fps", process.stderr)
            yield port
    finally:
        done.set()
        thread.join()
        scanner.stop()


def run_command(line, cli):
    program, *words = shlex.split(line.replace("--serve 18945", "--serve 0"), comments=True)
    arguments = [name for word in words for name in ("*" in word and glob(word)) or [word]]  # noqa: PTH207
    if program == "make":  # CI runs these itself.
        return
    if arguments[0] == "review":
        with started(arguments) as process:
            address = first_match(r"(http://127\.0\.0\.1:\S+)", process.stdout)
            browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
            assert b"<html" in browser.open(address).read()
    elif "igtl://" in line:
        with tracking_a_scanner(arguments):
            pass
    else:
        outcome = cli(*arguments, *["--steps", 2] * (arguments[0] == "train"))
        assert outcome.code == 0, f"{line}: {outcome.err}"


def run_robot(code):
    """The robot's loop ends by itself, once needletrace has gone."""
    said, heard = [], threading.Event()

    def say(*words):
        said.append(words[0])
        heard.set()

    with tracking_a_scanner(["live", "igtl://", "--serve", "0"]) as port:
        program = code.replace("18945", port), {"print": say}
        (robot := threading.Thread(target=exec, args=program, daemon=True)).start()
        assert heard.wait(60)
    robot.join(60)
    assert not robot.is_alive()
    assert set(said) <= {"steer", "hold"}


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("page", PAGES)
def test_a_page_s_examples_run(page, inputs, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "copy") / "work")
    if "needletrace train" in str(PAGES[page]):
        pytest.importorskip("torch")
        for name, count in FEWER_SAMPLES.items():
            monkeypatch.setattr(f"needletrace.training.{name}", count)
    for language, code in PAGES[page]:
        if "import pyigtl" in code:
            run_robot(code)
        elif language == "python":
            exec(compile(code, page, "exec"), {"__name__": "__main__"})
        else:
            for line in code.replace("\\\n", " ").splitlines():
                run_command(line, cli)
            for result in "results", "needles":  # A page's later blocks start from an empty folder.
                shutil.rmtree(result, ignore_errors=True)
