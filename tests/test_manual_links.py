"""The relative links of the documentation point to existing files and headings."""

import re
from itertools import chain, count, pairwise
from urllib.parse import unquote, urlsplit

import pytest
from manual import REPOSITORY, list_pages, parse_markdown


def collect_anchors(path):
    """Return the anchors that GitHub generates for the headings of a Markdown file."""
    anchors = set()
    for token, next_token in pairwise(parse_markdown(path.read_text("utf-8"))):
        if token.type == "heading_open":
            title = "".join(child.content for child in next_token.children)
            slug = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            candidates = chain([slug], (f"{slug}-{number}" for number in count(1)))
            anchors.add(next(anchor for anchor in candidates if anchor not in anchors))
    return anchors


def is_resolvable(link, page_path):
    url = urlsplit(link)
    if url.scheme:
        return True
    path = page_path.parent / unquote(url.path) if url.path else page_path
    return path.exists() and (not url.fragment or unquote(url.fragment) in collect_anchors(path))


@pytest.mark.parametrize("page", [*list_pages(), "CHANGELOG.md", "tests/snapshots/README.md"])
def test_relative_links_resolve(page):
    path = REPOSITORY / page
    links = [
        link
        for token in parse_markdown(path.read_text("utf-8"))
        for child in token.children or ()
        if (link := child.attrs.get("href") or child.attrs.get("src"))
    ]

    assert [link for link in links if not is_resolvable(link, path)] == []
