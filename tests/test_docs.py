"""The manual's examples run as written, and the scripts save their pictures."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import exhaustive
from skimage import io

import fastpool as fp

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [PAGES[0], *exhaustive(*filter(python_blocks, PAGES[1:]))], ids=lambda page: page.name
)
def test_page_runs(page, tmp_path):
    script = "\n".join(python_blocks(page))
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_api_page_names_every_function():
    text = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in fp.__all__ if f"`{name}" not in text] == []


@pytest.mark.exhaustive
@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_saves_a_picture(script, tmp_path):
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True)
    (picture,) = tmp_path.glob("*.png")
    assert io.imread(picture).std() > 10
