"""Two implementations of OpenIGTLink that are not ours: pyigtl, and the reference C++ library."""

import json
import re
import socket
import subprocess
from pathlib import Path

import numpy as np
import pyigtl
import pytest

EXAMPLES = Path("/usr/share/doc/openigtlink-examples/examples")
HEADERS = Path("/usr/include/openigtlink")


def test_pyigtl_as_scanner_and_as_robot(start, picture, until):
    scanner = pyigtl.OpenIGTLinkServer(port=0, local_server=True)
    session = start(f"igtl://127.0.0.1:{scanner.server_address[1]}")
    robot = pyigtl.OpenIGTLinkClient("127.0.0.1", session.port)
    try:
        until(lambda: scanner.is_connected() and robot.get_latest_messages())
        matrix = np.array([[0, -0.3, 0, 10], [0.2, 0, 0, 20], [0, 0, 1, 30], [0, 0, 0, 1]])
        image = pyigtl.ImageMessage(picture((100, 60))[None], matrix, "ras", 1234.5, "Image")

        def depth_heard():
            robot.send_message(pyigtl.StringMessage("7.5", device_name="NeedleDepth"))
            scanner.send_message(image)
            return session.next().depth_mm

        assert until(depth_heard) == 7.5
        tip = robot.wait_for_message("NeedleTip", timeout=30)
        assert tip.matrix[:3, 3] == pytest.approx([-8, 40, 30], abs=0.3)
        assert tip.timestamp == pytest.approx(1234.5)
        assert json.loads(robot.wait_for_message("NeedleStatus", 30).string)["units"] == "mm"
    finally:
        robot.stop()
        scanner.stop()


@pytest.fixture(scope="module")
def example(tmp_path_factory, program):
    """Builds one of Debian's examples. Only clients are used: its servers listen everywhere."""
    if not (EXAMPLES.is_dir() and HEADERS.is_dir()):
        pytest.skip("install openigtlink-examples and libopenigtlink-dev")

    def build(source):
        built = tmp_path_factory.mktemp("examples") / Path(source).stem
        options = ["-w", f"-I{HEADERS}", "-o", built, "-lOpenIGTLink"]
        subprocess.run([program("g++", "g++"), EXAMPLES / source, *options], check=True)
        return built

    return build


def test_the_reference_client_reads_our_messages(example, scanner, start, picture, until, tmp_path):
    command = [example("Receiver/ReceiveClient.cxx"), "127.0.0.1"]
    session, log = start(scanner.address), tmp_path / "log"
    with log.open("wb") as output:
        client = subprocess.Popen([*command, str(session.port)], stdout=output, stderr=output)
    try:
        until(lambda: "no-signal" in log.read_text())
        scanner.send(scanner.image(picture((100, 60))))
        until(lambda: '"status": "seen"' in log.read_text())
    finally:
        client.kill()
        client.wait()
    # It prints a matrix only once the checksum has passed.
    rows = re.findall(r"^\S+, \S+, \S+, (\S+)$", log.read_text(), re.M)
    assert [float(last) for last in rows] == pytest.approx([20, 12, 0, 1], abs=0.2)


def test_we_read_the_reference_library_s_images(example, scanner, start, picture, tmp_path):
    for number in range(1, 6):
        picture((100, 60), number, (256, 256)).tofile(tmp_path / f"igtlTestImage{number}.raw")
    command = [example("Imager/ImagerClient.cxx"), "127.0.0.1"]
    session = start(scanner.address)
    # The example and the tracker are both clients, so the test passes one's bytes to the other.
    with socket.create_server(("127.0.0.1", 0)) as relay:
        relay.settimeout(30)
        arguments = [str(relay.getsockname()[1]), "20", tmp_path]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        imager = subprocess.Popen([*command, *arguments], **quiet)
        try:
            with relay.accept()[0] as link, link.makefile("rb") as stream:
                scanner.send(stream.read(58 + 72 + 256 * 256))
        finally:
            imager.kill()
            imager.wait()
    update = session.next()
    assert (update.status, update.units, update.damaged) == ("seen", "px", 0)
    assert update.estimate.tip_px == pytest.approx((100, 60), abs=1)
    assert update.pose[:, 3] == pytest.approx([100 - 127.5, 127.5 - 60, 0], abs=1)
