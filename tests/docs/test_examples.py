"""Every example in the docs runs. Blocks marked ``sh`` or ``text`` need a server or a model, and are left alone."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from tests.docs import configuration
from tests.outside import ROOT, data

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def each(language):
    found = [(page, number, block) for page in PAGES for number, block in enumerate(blocks(page, language))]
    return pytest.mark.parametrize("block", [pytest.param(b, id=f"{page.stem}-{n}") for page, n, b in found])


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


@each("python")
def test_python_runs(block, folder):
    (folder / "example.py").write_text(block)
    done = subprocess.run([sys.executable, "example.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@each("toml")
def test_configuration_loads(block, folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    (folder / "offrail.toml").write_text(block)
    assert Engine(Config.load(folder / "offrail.toml")).checks


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.stem)
def test_commands_run(page, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    text = "".join(blocks(page, "console")).replace("\\\n", "")
    for command in re.findall(r"^\$ (offrail .*)", text, re.MULTILINE):
        done = subprocess.run(
            command, shell=True, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert done.returncode in (0, 1), f"{command}\n{done.stderr}"
        assert "Traceback" not in done.stderr, command


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """Each link within the repository, as the file and the heading that it names."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    found = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)", text)
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    assert [target for target, _ in links(page) if not target.exists()] == []
    assert [(target.name, anchor) for target, anchor in links(page) if anchor and anchor not in anchors(target)] == []


def test_the_readme_links_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(README)}


def test_the_readme_quotes_what_problems_prints():
    command = [Path(sys.executable).with_name("offrail"), "problems", data("sessions/real"), "--top", "1"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert " in 233 runs " in printed
    for line in blocks(README, "text")[0].splitlines():
        assert line.removesuffix(" ...") in printed


def test_the_configuration_reference_is_current():
    assert configuration.PAGE.read_text(encoding="utf-8") == configuration.current(), configuration.MARK
