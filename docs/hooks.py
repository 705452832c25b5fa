"""What MkDocs adds to the pages: the README as the first one, and each command's `--help`."""

from pathlib import Path

import click
from mkdocs.structure.files import File

from robustpca.cli.main import main

ROOT = Path(__file__).parents[1]


def on_files(files, config):
    for name, source in {"index.md": "README.md", "CHANGELOG.md": "CHANGELOG.md"}.items():
        text = (ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))


def on_page_markdown(markdown, **_):
    return markdown.replace("<!-- help -->", "\n\n".join(map(_help, main.commands)))


def _help(name):
    title = f"robustpca {name}"
    text = click.Context(main.commands[name], info_name=title, terminal_width=80).get_help()
    return f"### {title}\n\n```text\n{text}\n```"
