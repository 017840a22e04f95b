"""Runs the manual's examples, each page from top to bottom in a folder of its own.

A block is left out if the line before it is `<!-- not run: reason -->`. The public data sets
are already in `data/`, so lines that download them are left out too.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)")


def examples(page):
    """A Python program that runs the page's blocks in order."""
    for left_out, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python" and not left_out:
            yield text
        if language == "sh" and not left_out:
            script = re.sub(r"^routechoice data get .*$", "", text, flags=re.MULTILINE)
            command = ["bash", "-euo", "pipefail", "-c", script]
            yield f"__import__('subprocess').run({command!r}, check=True)"


def anchors(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    headings = re.findall(r"^#+ (.+)$", prose, flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_the_examples_run(page, data, tmp_path):
    shutil.copytree(ROOT / "data" / "village", tmp_path / "data" / "village")
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in ("borlange", "shanghai", "porto"):
        shutil.copytree(data / name, tmp_path / "data" / name, copy_function=shutil.copyfile)
    (tmp_path / "examples.py").write_text("\n".join(examples(page)), encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    run = subprocess.run(
        [sys.executable, "examples.py"],
        cwd=tmp_path,
        env={**os.environ, "PATH": path, "MPLBACKEND": "agg", "ROUTECHOICE_DATA": "data"},
        capture_output=True,
        text=True,
    )

    assert run.returncode == 0, run.stdout[-2000:] + run.stderr[-4000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in LINK.findall(BLOCK.sub("", page.read_text(encoding="utf-8"))):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
