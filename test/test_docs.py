import re
import runpy
from pathlib import Path

import focal_ros
from focal_ros.cli.main import COMMANDS, parser_for

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_parameter_page_is_current():
    page = runpy.run_path(str(ROOT / "docs/parameters.py"))["page"]()
    assert (ROOT / "docs/parameters.md").read_text() == page, "run python docs/parameters.py"


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_documented_commands_parse():
    import shlex

    lines = [line for page in PAGES for line in page.read_text().replace("\\\n", "").splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("focal ")]
    assert len(commands) > 15
    for words in commands:
        name = next(name for name in COMMANDS if words[: len(name.split())] == name.split())
        parser_for(name).parse_intermixed_args(words[len(name.split()) :])


def test_the_version_is_the_same_everywhere():
    assert f"<version>{focal_ros.__version__}<" in (ROOT / "package.xml").read_text()
    assert f'version="{focal_ros.__version__}"' in (ROOT / "setup.py").read_text()
