"""A release's commands, flags and configurations still work. None of this needs a server."""

import os
import re

from support import BUILD, ROOT
from support.process import output

TODAY = BUILD / "penstock"


def usage(program, *words):
    """Each command, and each flag with its command and whether it takes a value."""
    text = output(program, *words, "--help")
    found = {" ".join(words)}
    for short, long, value in re.findall(r"^  (?:(-\w), )?(--[\w-]+)( \S)?", text, re.MULTILINE):
        found |= {" ".join([*words, flag]) + (" VALUE" if value else "") for flag in (short, long) if flag}
    for command in re.findall(r"^  ([a-z][\w-]*)  ", text.partition("\nCommands:\n")[2], re.MULTILINE):
        found |= usage(program, *words, command)
    return found


def test_every_command_and_flag_is_still_there(release):
    old = usage(release.program)
    assert {"dead redrive --yes", "run -c VALUE"} <= old
    assert old - usage(TODAY) == set()


def test_every_configuration_that_the_release_shows_passes_check(release, tmp_path):
    files = [
        file for top in ("deploy", "handlers", "tests/demo") for file in (release.root / top).rglob("penstock.yaml")
    ]
    assert len(files) >= 8
    for page in (release.root / "README.md", *release.root.glob("docs/*.md")):
        for number, text in enumerate(re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)):
            if re.search(r"^name:", text, re.MULTILINE) and re.search(r"^jobs:", text, re.MULTILINE):
                files.append(tmp_path / f"{page.stem}-{number}.yaml")
                files[-1].write_text(text)
    assert any(tmp_path.iterdir()), "no configuration was found in the release's pages"
    output(release.program, "init", cwd=tmp_path)
    files.append(tmp_path / "penstock.yaml")

    for file in files:
        variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", file.read_text()), "a-value-from-the-environment")
        env = {**os.environ, **variables, "REDIS_URL": "redis://127.0.0.1"}
        output(TODAY, "check", "-c", file, env=env)


def test_every_key_is_still_in_the_reference(release):
    """tests/unit/test_config_docs.c holds the reference to what the program reads."""

    def keys(root):
        tables = re.findall(
            r"^\| Key \|.*?\n(?:\n|\Z)", (root / "docs/configuration.md").read_text(), re.MULTILINE | re.DOTALL
        )
        cells = re.findall(r"^\| (`[^|]*)\|", "".join(tables), re.MULTILINE)
        return set(re.findall(r"`([^`]+)`", "".join(cells)))

    assert "jobs.NAME.retry.cap" in keys(release.root)
    assert keys(release.root) - keys(ROOT) == set()
