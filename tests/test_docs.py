"""The manual's links, commands and settings are today's. Nothing that it shows is run."""

import pkgutil
import re
import shlex
import shutil
import subprocess
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest
import typer
from snakemake.cli import get_argument_parser

from actloc import cli, config
from actloc.config_file import read_config
from actloc.labels.names import check_level

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/*.md"))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
DEFAULTS = config.defaults()
snakemake_parser = cache(get_argument_parser)
each_page = pytest.mark.parametrize("page", [ROOT / "README.md", *MANUAL], ids=lambda page: page.name)


def blocks(page, language):
    return [text for tag, text in BLOCK.findall(page.read_text()) if tag == language]


def prose(page):
    return BLOCK.sub("", page.read_text())


def quoted(page):
    return re.findall(r"`([^`]+)`", prose(page))


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def commands(page, folder):
    """The words of each command in a shell block, as Bash expands them where it finds no program."""
    typed = [line[2:] for text in blocks(page, "console") for line in text.splitlines() if line[:2] == "$ "]
    script = [r"""command_not_found_handle() { printf '%s\0' "$@"; echo; }""", *blocks(page, "sh"), *typed]
    bash = [shutil.which("bash"), "-c", "\n".join(script)]
    done = subprocess.run(bash, cwd=folder, env={"PATH": str(folder)}, capture_output=True, text=True)
    assert "syntax error" not in done.stderr
    return [line.split("\0")[:-1] for line in done.stdout.splitlines()]


@cache
def subcommands():
    for module in pkgutil.iter_modules(cli.__path__):
        import_module(f"actloc.cli.{module.name}")
    return typer.main.get_command(cli.app).commands


def check(words):
    match words:
        case ["snakemake", *rest] | ["actloc", "run", *rest]:
            check_run(snakemake_parser().parse_args(rest))
        case ["actloc", name, *rest] if not name.startswith("-"):
            command = subcommands()[name]
            _, left_over, _ = command.make_parser(typer.Context(command)).parse_args(rest)
            assert not left_over
        case ["python", script, *_] if script.endswith(".py"):
            assert (ROOT / script).is_file()
        case ["make", target, *_]:
            assert f"\n{target}:" in (ROOT / "Makefile").read_text()


def check_run(options):
    files = [ROOT / file for file in options.configfile or []]
    for target in options.targets:
        if found := re.fullmatch(r"results/([\w.-]+)/([\w.-]+)@?(.*)/(map\.json|model\.h5)", target):
            check_level(found[2])
            if files:
                loaded(files[0]).settings(found[1], found[3])


@cache
def loaded(file):
    return config.load(read_config(file))


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *MANUAL], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in links(page):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@each_page
def test_commands_take_the_options_shown(page, tmp_path):
    inline = [text for text in quoted(page) if re.match(r"(actloc|snakemake|python|make) ", text)]
    for words in [*commands(page, tmp_path), *map(shlex.split, inline)]:
        check(words)


@each_page
def test_settings_exist(page, tmp_path):
    for text in blocks(page, "yaml"):
        (tmp_path / "config.yaml").write_text(text)
        values = read_config(tmp_path / "config.yaml")
        if not all(f"--{key}" in snakemake_parser()._option_string_actions for key in values):  # a profile
            config.load(values)
    for text in quoted(page):
        found = re.match(r"(\w+)\.(?!h5|json|py|md)(\w+)", text)
        if found and isinstance(section := DEFAULTS.get(found[1]), dict):
            assert found[2] in section, text


def test_no_page_or_command_is_left_out():
    listed = {link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert {f"docs/{page.name}" for page in MANUAL} <= listed
    shown = {text.split()[1] for text in quoted(ROOT / "docs/config.md") if text.startswith("actloc ")}
    assert shown == set(subcommands())
