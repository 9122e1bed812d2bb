import cv2
import numpy as np
import pytest

from needletrace import InputError
from needletrace.simulation.clip import ClipSettings, simulate_clip
from needletrace.simulation.imaging.backgrounds import load_backgrounds
from needletrace.simulation.imaging.random_draws import Draws
from needletrace.simulation.insertion.moment import Moment
from needletrace.simulation.insertion.probe import Sway
from needletrace.simulation.insertion.scene import Scene

SMALL = {"size_px": (200, 160)}


def statuses(script):
    truth = simulate_clip(4, ClipSettings(script=script, **SMALL)).truth
    return "".join(each.status[0] for each in truth)


def test_a_seed_gives_the_same_frames_every_time():
    first, again, other = (
        np.array(
            [each.pixels for each in simulate_clip(seed, ClipSettings(frames=4, **SMALL)).clip]
        )
        for seed in (1, 1, 2)
    )
    assert first.shape == (4, 160, 200)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("seed", range(8))
def test_the_label_lies_on_the_echo_however_the_probe_sways(seed):
    draw = Draws(seed)
    scene = Scene(draw, (360, 300), 1.5)
    scene.contrast_db = 35
    needle = scene.draw_needle(shortest=0.4)
    scene.finish()
    moment = Moment(0, 0.8 * needle.path.length, sway=Sway(0.04, 0.03, -0.03))
    with_needle, without = (
        scene.render(each, Draws(0)).pixels.astype(int)
        for each in (moment, Moment(sway=moment.sway))
    )
    shaft_px = scene.shaft_px(moment)
    x, y = np.rint(np.linspace(shaft_px[1], shaft_px[4], 30)).astype(int).T
    added = with_needle - without
    on_label = added[y, x].mean()
    assert on_label > 15
    assert on_label > added[y - 12, x].mean()


def test_scripts_do_what_they_say():
    assert statuses("free").startswith("aaaaa") and statuses("free").endswith("sssss")
    assert statuses("obstacle").count("p") == pytest.approx(30, abs=1)
    assert statuses("stop-hidden").count("p") > 45
    assert "s" + "a" * 30 + "s" in statuses("leave-plane")
    assert "aaas" in statuses("reinsert").lstrip("a")
    assert set(statuses("no-needle")) == {"a"}


def test_a_probe_at_the_bottom_turns_picture_and_label_over():
    top, bottom = (
        simulate_clip(3, ClipSettings(frames=20, probe_at=at, **SMALL)) for at in ("top", "bottom")
    )
    assert np.array_equal(list(top.clip)[-1].pixels[::-1], list(bottom.clip)[-1].pixels)
    x, y = top.truth[-1].tip_px
    assert bottom.truth[-1].tip_px == pytest.approx((x, 159 - y))


def test_backgrounds_can_be_left_out_by_the_start_of_their_path(tmp_path):
    for name in ("liver/a.png", "liver/b.PNG", "muscle/a.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(cv2.imencode(".png", np.full((60, 80), 70, np.uint8))[1])
    kept = load_backgrounds(tmp_path, leave_out=["muscle"])
    assert [each.name for each in kept] == ["liver/a.png", "liver/b.PNG"]
    with pytest.raises(InputError, match="holds no images"):
        load_backgrounds(tmp_path / "nothing")


@pytest.mark.parametrize("setting", [{"frames": 0}, {"fps": 0}, {"size_px": (9000, 9000)}])
def test_impossible_settings_are_refused(setting):
    with pytest.raises(InputError, match="A simulated clip needs"):
        ClipSettings(**setting)
