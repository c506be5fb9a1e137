"""Makes the pictures of the report in this folder. It needs Playwright, Pillow and Chromium."""

import io
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import tifffile
from PIL import Image
from playwright.sync_api import sync_playwright

import kinlink as kl
from kinlink.simulation.samples import write_cells


def photograph(page, result, title, name, click=None):
    with TemporaryDirectory() as folder:
        kl.write_report(result, Path(folder, "report.html"), title=title)
        page.goto(Path(folder, "report.html").as_uri())
        if click:
            page.click(click)
        page.wait_for_timeout(1000)
        charts = page.locator("main" if click else "#charts").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1360, "height": charts["y"] + charts["height"] + 11}
        picture = Image.open(io.BytesIO(page.screenshot(clip=clip, full_page=True)))
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(Path(__file__).with_name(name), optimize=True)


if __name__ == "__main__":
    gel = kl.simulation.gels.cell(8000, seed=1)
    with TemporaryDirectory() as folder:
        write_cells(Path(folder, "cells.tif"))
        cells = kl.track(
            tifffile.imread(Path(folder, "cells.tif"))[::4], labels=True, axes="TYX", spacing=0.5
        )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 830}, device_scale_factor=2)
        photograph(page, kl.track(kl.simulation.colony().points), "A simulated colony", "report.png")
        photograph(page, cells, "Simulated masks", "question.png", click="#lists button")
        photograph(page, kl.match(gel.before, gel.after), "A simulated gel", "gel.png")
