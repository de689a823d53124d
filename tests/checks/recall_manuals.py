"""Fetches the manuals that the search check reads from Debian's packages, and turns their HTML into Markdown."""

import re
import subprocess
from html.parser import HTMLParser
from pathlib import Path

PACKAGES = ["debian-faq", "debian-faq-zh-cn"]
BLOCKS = {"p", "li", "dt", "dd", "tr", "pre", "div", "h1", "h2", "h3", "h4", "h5"}
# Tables of contents and links to the next page only repeat headings.
SKIPPED = {"navheader", "navfooter", "toc"}


class Markdown(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[str] = []
        self.text = ""
        self.mark = ""
        self.skipping = 0

    def end_block(self) -> None:
        # A line break between two Chinese characters is not a space.
        text = re.sub(r"(?<=[\u3000-\uffef])\s+(?=[\u3000-\uffef])", "", " ".join(self.text.split()))
        if text:
            self.blocks.append(self.mark + text)
            self.mark = ""
        self.text = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "head" or (tag == "div" and (self.skipping or dict(attrs).get("class") in SKIPPED)):
            self.skipping += 1
        elif tag in BLOCKS and not self.skipping:
            self.end_block()
            if tag == "li":
                self.mark = "- "
            elif tag[0] == "h":
                self.mark = "#" * int(tag[1]) + " "

    def handle_endtag(self, tag: str) -> None:
        if self.skipping:
            self.skipping -= tag in ("div", "head")
        elif tag == "pre":
            self.blocks.append(f"```\n{self.text.strip()}\n```")
            self.text = ""
        elif tag in BLOCKS:
            self.end_block()
        elif tag in ("td", "th"):
            self.text += " | "

    def handle_data(self, data: str) -> None:
        if not self.skipping:
            self.text += data


def manuals(folder: Path) -> dict[str, list[tuple[str, str]]]:
    """The title and text of each chapter, by language. The packages are unpacked in `folder`, and not installed."""
    subprocess.run(["apt-get", "-qq", "download", *PACKAGES], cwd=folder, check=True, stderr=subprocess.DEVNULL)
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg", "-x", package, folder], check=True)
    chapters: dict[str, list[tuple[str, str]]] = {"en": [], "zh": []}
    for language, pattern in (("en", "*.en.html"), ("zh", "zh-cn/*.zh-cn.html")):
        for file in sorted((folder / "usr/share/doc/debian/FAQ").glob(pattern)):
            if not file.name.startswith("index."):
                parser = Markdown()
                parser.feed(file.read_text())
                title, *body = parser.blocks
                chapters[language].append((title.lstrip("# "), "\n\n".join(body)))
    return chapters
