"""Makes the pictures of the report in this folder. It needs Playwright, Pillow and Chromium."""

import io
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

import kinlink as kl


def colony(n_frames=100, cycle=19, size=12.0):
    """Seven cells that divide and push each other apart on a shallow, slowly turning dome."""
    random = np.random.default_rng(4)
    places = size * np.append(0, np.exp(2j * np.pi * np.arange(6) / 6))
    timers, frames = random.uniform(3, cycle, len(places)), []
    for _ in range(n_frames):
        mothers, timers = np.flatnonzero(timers < 1), timers - 1
        apart = size / 5 * np.exp(2j * np.pi * random.random(len(mothers)))
        places = np.append(places, places[mothers] + apart)
        places[mothers] -= apart
        timers = np.append(timers, random.normal(cycle, 2.5, len(mothers)))
        timers[mothers] = random.normal(cycle, 2.5, len(mothers))
        for _ in range(6):
            away = places[:, None] - places
            places = places + 0.07 * (np.sign(away) * np.maximum(1.2 * size - abs(away), 0)).sum(axis=1)
        places = places * np.exp(0.008j) + random.normal(0, 0.35, (len(places), 2)) @ [1, 1j]
        seen = np.column_stack((-(abs(places) ** 2) / 500, places.imag, places.real))
        frames.append(random.permutation(seen + random.normal(0, 0.2, seen.shape)))
    return frames


def photograph(page, result, title, name):
    with TemporaryDirectory() as folder:
        kl.write_report(result, Path(folder, "report.html"), title=title)
        page.goto(Path(folder, "report.html").as_uri())
        page.wait_for_timeout(1000)
        charts = page.locator("#charts").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1360, "height": charts["y"] + charts["height"] + 11}
        picture = Image.open(io.BytesIO(page.screenshot(clip=clip, full_page=True)))
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(Path(__file__).with_name(name), optimize=True)


if __name__ == "__main__":
    gel = kl.simulation.gels.cell(8000, seed=1)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 830}, device_scale_factor=2)
        photograph(
            page,
            kl.track(colony(), kl.Lap(max_distance=9, split_distance=11)),
            "A simulated colony",
            "report.png",
        )
        photograph(page, kl.match(gel.before, gel.after), "A simulated gel", "gel.png")
