"""MkDocs hooks that add the pages which are not in docs/, and keep the repository's links valid."""

import ast
import posixpath
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
OUTSIDE_DOCS = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
LINK = re.compile(r"(?<=\]\()(?!https?:|#)[^)#]+")


def on_files(files: Files, config: Any) -> Files:
    for uri, content in (*_copies(), *_references(), *_examples()):
        files.append(File.generated(config, uri, content=content))
    return files


def _copies() -> Iterator[tuple[str, str]]:
    for name, uri in OUTSIDE_DOCS.items():
        text = (ROOT / name).read_text("utf-8")
        yield uri, text.replace("](docs/", "](")


def _references() -> Iterator[tuple[str, str]]:
    for path in ROOT.glob("fastpool/*.py"):
        module = f"fastpool.{path.stem}".removesuffix(".__init__")
        if "._" not in module:
            yield f"reference/{module}.md", f"# {module}\n\n::: {module}\n"


def _examples() -> Iterator[tuple[str, str | bytes]]:
    """Run each example, and give its picture. Then give the page that shows them all."""
    page = ["# Examples"]
    for script in sorted(ROOT.glob("examples/*.py")):
        source = script.read_text("utf-8")
        page += f"## {script.stem}", (ast.get_docstring(ast.parse(source)) or "").split("\n\n")[0]
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([sys.executable, script], cwd=folder, check=True, stdout=subprocess.PIPE)
            for picture in Path(folder).glob("*.png"):
                uri = f"pictures/{script.stem}/{picture.name}"
                page.append(f"![The picture that {script.name} saves]({uri})")
                yield uri, picture.read_bytes()
        page.append(f"```python\n{source}```")
    yield "examples.md", "\n\n".join(page)


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Point the links that leave docs/ at the pages that stand for those files."""
    up = "../" * page.file.src_uri.count("/")

    def moved(link: re.Match[str]) -> str:
        folder, name = posixpath.split(link[0])
        if posixpath.basename(folder) == "examples":
            return f"{up}examples.md#{name.removesuffix('.py')}"
        return up + OUTSIDE_DOCS[name] if name in OUTSIDE_DOCS else link[0]

    return LINK.sub(moved, markdown)
