"""What a person does on a page, for the tests that drive it in Chromium."""

import re

import cv2
import numpy as np
from playwright.sync_api import expect

expect.set_options(timeout=30_000)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(page):
    expect(page.locator(".saving")).to_have_text("✓ Saved")


def at_frame(page, frame):
    expect(page.locator(".position")).to_contain_text(f"Frame {frame} ")


def screen_mapping(page):
    """From the main view's (x, y) to the screen, worked out from its own pointer readout."""
    box = page.locator(".stage .viewport").bounding_box()
    spots = np.rint(np.array([[0.1], [0.9]]) * [box["width"], box["height"]] + [box["x"], box["y"]])
    shown = []
    for spot in spots:
        page.mouse.move(*spot)
        text = page.locator(".stage .pointer").text_content().replace("\N{MINUS SIGN}", "-")
        shown.append(np.array(re.findall(r"-?[\d.]+", text)[:2], float))
    scale = (spots[1] - spots[0]) / (shown[1] - shown[0])
    return lambda point: spots[0] + (np.array(point) - shown[0]) * scale


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def pixels_of(canvas):
    """What a canvas holds, as BGRA."""
    data = canvas.evaluate(
        "canvas => [...atob(canvas.toDataURL().split(',')[1])].map(c => c.charCodeAt(0))"
    )
    return cv2.imdecode(np.array(data, np.uint8), cv2.IMREAD_UNCHANGED)


def said(page, words):
    """Waits until the page announces an edit."""
    expect(page.locator(".notice")).to_contain_text(words)


def go_to(page, frame):
    press(page, "Home", *["Shift+ArrowRight"] * (frame // 10), *["ArrowRight"] * (frame % 10))
    at_frame(page, frame)


def place(page, key, *points):
    """Picks up a tool, and clicks points of the image with it."""
    to_screen = screen_mapping(page)
    press(page, key)
    for point in points:
        page.mouse.click(*to_screen(point))


def hold(page, key):
    for _ in range(8):  # All but the first are repeats.
        page.keyboard.down(key)
    page.keyboard.up(key)


def rename(page, name):
    press(page, "r")
    page.keyboard.type(f"{name}\n")


def select(page, name):
    page.locator("tbody b").get_by_text(name).click()
    expect(page.locator(".status")).to_contain_text(name)


def cut_off(page):
    """The controls that cannot be clicked where they are drawn."""
    return page.evaluate(
        """() => [...document.querySelectorAll("button, input")].filter((control) => {
          const { left, top, right, bottom, width } = control.getBoundingClientRect();
          const corners = [[left + 4, top + 4], [right - 4, bottom - 4]];
          return width && corners.some((at) => document.elementFromPoint(...at) !== control);
        }).map((control) => control.outerHTML)"""
    )
