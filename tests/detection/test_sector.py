import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from needletrace.detection.sector import find_sector

LEFT, TOP, RIGHT, BOTTOM = 150, 90, 650, 490


def speckle(rows=BOTTOM - TOP, columns=RIGHT - LEFT, mean=100):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(rows, columns)), (0, 0), 2.5, 1)
    return (mean * (1 + 0.3 * noise / noise.std())).clip(0, 255).astype(np.uint8)


def fan():
    y, x = np.mgrid[: BOTTOM - TOP, : RIGHT - LEFT] + np.array([100, -250])[:, None, None]
    inside = (np.abs(np.arctan2(x, y)) < 0.52) & (np.hypot(x, y) > 115) & (np.hypot(x, y) < 500)
    return speckle() * inside


def needle_in_water(start=(0, 120), end=(260, 230)):
    line = cv2.line(np.zeros_like(speckle()), start, end, 230, 4)
    return cv2.GaussianBlur(line, (0, 0), 2.0, 1.0)


def on_screen(image, panel=0, ink=230, corner_name=False):
    """The image with a scanner's screen round it, and where that screen's writing is."""
    screen = np.full((580, 820), panel, np.uint8)
    screen[TOP:BOTTOM, LEFT:RIGHT] = image
    writing = np.zeros_like(screen)
    lines = [("DOE, JANE   ID 19570412", 160, 50), ("General Hospital", 200, 540)]
    lines += [(f"Gain {50 + row}", 700, 120 + 26 * row) for row in range(5)]
    for text, x, y in lines + [("SMITH", LEFT + 5, TOP + 20)] * corner_name:
        cv2.putText(writing, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 1, cv2.LINE_AA)
    screen = (screen + (ink - screen.astype(float)) * writing / 255).astype(np.uint8)
    screen[120:280, 100:116] = np.linspace(255, 0, 160)[:, None]
    screen[TOP:BOTTOM:40, 664:674] = ink
    return screen, writing > 128


def compressed(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 50])[1], 0)


CHANGES = {
    "none": lambda image: image,
    "dark": lambda image: image // 2,
    "gamma": lambda image: (255 * (image / 255) ** 0.6).astype(np.uint8),
    "blur": lambda image: cv2.GaussianBlur(image, (0, 0), 1.0),
    "jpeg": compressed,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("panel", "ink"), [(0, 230), (12, 230), (45, 230), (255, 0)])
def test_a_linear_sector_is_cut_from_its_screen(panel, ink, change):
    screen, writing = on_screen(speckle(), panel, ink)
    sector = find_sector(CHANGES[change](screen))
    assert sector.box == pytest.approx((LEFT, TOP, RIGHT, BOTTOM), abs=16)
    assert sector.mask[TOP + 16 : BOTTOM - 16, LEFT + 16 : RIGHT - 16].all()
    assert not sector.mask[writing].any()


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("scale", [0.6, 1, 2])
@pytest.mark.parametrize("flip", [np.asarray, np.flipud])
def test_a_name_beside_a_convex_sector_is_masked(flip, scale, change):
    screen, writing = on_screen(fan(), corner_name=True)
    tissue = np.zeros_like(screen)
    tissue[TOP:BOTTOM, LEFT:RIGHT] = 255 * (fan() > 0)
    screen, writing, tissue = (
        cv2.resize(flip(each), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for each in (screen, writing * np.uint8(255), tissue)
    )
    mask = find_sector(CHANGES[change](screen)).mask
    assert not mask[writing > 100].any()
    assert mask[tissue > 0].mean() > 0.995


@pytest.mark.parametrize("image", [speckle(), fan(), needle_in_water(), speckle() * 0])
def test_without_a_screen_the_box_is_the_whole_image(image):
    assert find_sector(image).box == (0, 0, 500, 400)


def test_a_needle_alone_in_a_tank_is_kept_and_the_writing_is_not():
    screen, writing = on_screen(needle_in_water())
    mask = find_sector(screen).mask
    assert mask[TOP:BOTTOM, LEFT:RIGHT][needle_in_water() > 20].all()
    assert not mask[writing].any()


def test_a_needle_in_the_water_above_a_phantom_is_kept():
    image = needle_in_water((0, 20), (260, 130))
    image[220:] = speckle()[220:]
    mask = find_sector(on_screen(image)[0]).mask
    assert mask[TOP:BOTTOM, LEFT:RIGHT][image > 20].all()


def test_a_name_that_touches_the_tissue_is_masked():
    screen, _ = on_screen(speckle())
    writing = np.zeros_like(screen)
    cv2.putText(writing, "SMITH, JOHN 1957", (200, TOP + 2), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255)
    assert find_sector(np.maximum(screen, writing)).mask[writing > 128].mean() < 0.02


def test_tissue_on_both_sides_of_a_shadow_is_kept():
    image = speckle()
    image[:, 150:260] = 0
    assert find_sector(on_screen(image)[0]).mask[TOP:BOTTOM, LEFT:RIGHT].mean() > 0.99


def test_the_box_goes_on_where_tissue_fades_to_black():
    image = (speckle() * np.linspace(1, -0.6, 400).clip(0)[:, None] ** 2).astype(np.uint8)
    assert find_sector(on_screen(image)[0]).box[3] >= BOTTOM


@given(st.integers(1, 90), st.integers(1, 90), st.integers(0, 99), st.sampled_from([1, 2, 256]))
def test_any_image_gets_a_box_that_holds_its_mask(rows, columns, seed, levels):
    image = np.random.default_rng(seed).integers(0, levels, (rows, columns), np.uint8) + seed
    sector = find_sector(image)
    left, top, right, bottom = sector.box
    assert 0 <= left < right <= columns and 0 <= top < bottom <= rows
    assert sector.mask.shape == image.shape
    assert sector.mask.sum() == sector.mask[top:bottom, left:right].sum()


@pytest.mark.parametrize("image", [speckle(), fan()])
def test_mirroring_mirrors_the_box(image):
    screen, _ = on_screen(image, panel=45)
    left, top, right, bottom = find_sector(screen).box
    assert find_sector(screen[:, ::-1]).box == (820 - right, top, 820 - left, bottom)


def test_every_real_needle_lies_inside_the_mask(shared_data):
    from needletrace.io.labels import read_labels

    for name in ("convex-phantom", "transrectal-phantom"):
        folder = shared_data / "needles" / name
        for label in read_labels(folder / "labels.csv"):
            mask = find_sector(cv2.imread(str(folder / "images" / label.source), 0)).mask
            points = np.rint([label.tip_px] if label.tip_px else np.empty((0, 2))).astype(int)
            assert mask[points[:, 1], points[:, 0]].all(), label.source
