import re
import runpy
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).parents[2]


def test_one_script_redraws_every_figure_in_the_docs(tmp_path):
    runpy.run_path(str(ROOT / "docs/images/redraw.py"))["redraw"](tmp_path)
    pages = (page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    shown = {Path(each).name for page in pages for each in re.findall(r"!\[.*?\]\((.*?)\)", page)}
    shown -= {f"{page.stem}.png" for page in ROOT.glob("docs/tutorial-*.md")}
    assert shown == {path.name for path in tmp_path.iterdir()}
    for name in shown:
        assert Image.open(tmp_path / name).size == Image.open(ROOT / "docs/images" / name).size
