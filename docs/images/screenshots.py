"""Makes the pictures of the report in this folder. It needs Playwright, Pillow and Chromium."""

import io
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

import kinlink as kl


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
        photograph(page, kl.track(kl.simulation.colony().points), "A simulated colony", "report.png")
        photograph(page, kl.match(gel.before, gel.after), "A simulated gel", "gel.png")
