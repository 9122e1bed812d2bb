"""The examples in the docs of commit a851481, word for word, with inputs of the names they use."""

import re
import shlex
import shutil
from collections import defaultdict
from glob import glob
from pathlib import Path

import cv2
import pytest

import needletrace
from needletrace.cli.main import build_app
from needletrace.io.dicom.clip_writer import write_dicom_clip

PAGES = defaultdict(list)
for page, language, code in re.findall(
    r"## (\S+)\n\n```(\w+)\n(.*?)```",
    (Path(__file__).parent / "released" / "examples.txt").read_text(),
    re.DOTALL,
):
    PAGES[page].append((language, code))
# These wait for a person, a scanner or hours of training, and have tests of their own.
ONLY_PARSED = re.compile(r"needletrace (train|review|live igtl)|--model mine|import pyigtl")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, write_series):
    home = tmp_path_factory.mktemp("inputs")
    for folder in "recordings", "demo/clip":
        (home / folder).mkdir(parents=True)
    made = needletrace.simulate_clip(3, needletrace.ClipSettings(41, size_px=(290, 200)))
    write_dicom_clip(home / "demo/clip/clip.dcm", made.clip, 30, "demo")
    video = cv2.VideoWriter(
        home / "insertion.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 30, (290, 200), False
    )
    for frame in made.clip:
        video.write(frame.pixels)
    video.release()
    for name in "crossing.mp4", "recordings/a.mp4":
        shutil.copy(home / "insertion.mp4", home / name)
    implant = needletrace.simulate_volume(3, needletrace.VolumeSettings(4, 4.0, pixel_mm=0.3))
    for folder in "dicom-folder", "patients/one", "export":
        write_series(home / folder, implant.volume)
    needletrace.locate(home / "export", dead_space_mm=5).to_rtstruct(home / "export/SS001.dcm")
    (home / "free.csv").write_text("id,free_length_mm\n1,60\n2,61\n3,62\n")
    return home


@pytest.mark.parametrize("page", PAGES)
def test_a_page_s_examples_still_run(page, inputs, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    for language, code in PAGES[page]:
        if language == "python":
            program = compile(code, page, "exec")
            if not ONLY_PARSED.search(code):
                exec(program, {"__name__": "__main__"})
            continue
        for line in code.replace("\\\n", " ").splitlines():
            # Any free port stands in for the one that the page names.
            _, *words = shlex.split(line.replace("--serve 18945", "--serve 0"), comments=True)
            arguments = [name for word in words for name in ("*" in word and glob(word)) or [word]]  # noqa: PTH207
            if ONLY_PARSED.search(line):
                build_app().parse_args(arguments, exit_on_error=False)
            else:
                outcome = cli(*arguments)
                assert outcome.code == 0, f"{line}: {outcome.err}"
        for result in "results", "needles":  # A page's later blocks start from an empty folder.
            shutil.rmtree(result, ignore_errors=True)
