"""Showing an item's text as a chat would, without losing any of a text that is not Markdown.

Every text gets the same rules, so the two sides of a pair are treated alike. A mark counts only
where it can hardly be anything else. HTML, links, pictures, entities, backslashes and underscores
have no rule, so they stay as they were typed, and nothing can run, be fetched or be followed.
"""

import re
from collections.abc import Callable
from typing import Any

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

from confdiff_jax.analysis.appearance import direction

_LONGEST_NARROW_CELL = 24
_DEEPEST = 16  # The parser drops whatever is nested 20 deep.
_BLOCKS = {  # Each rule, and what its line must start with.
    "blockquote": (rules_block.blockquote, r"> +\S"),  # Not ">5" or ">>>".
    "hr": (rules_block.hr, r"---"),  # Not a rating of "*****", or a gap to fill in.
    "list": (rules_block.list_block, r""),
    "heading": (rules_block.heading, r"(##+ +[^\s#].*|# +[^\s#].*\n\n)"),  # Not a comment in code.
}
_LETTER = "0-9A-Za-zÀ-ԯ"  # Latin, Greek and Cyrillic, in which a mark inside a word is no mark.
_STARS_OPEN = re.compile(rf"(?<![{_LETTER})\]}}\\/^])\*{{1,3}}(?![*).,/])")
_STARS_CLOSE = re.compile(rf"(?<![(\\/^{{])\*{{1,3}}(?![*({_LETTER}])")
_CODE = re.compile(rf"(?<![{_LETTER}`])(`+)[^`\n]*[^`\s]\1")
_BETWEEN_CELLS = re.compile(r"(?<=.)(?<!\\)\|(?=.)")


def as_html(text: str) -> Markup:
    """Returns the text as an element, in which all of it is escaped.

    >>> print(as_html("**5*3*2** <b>"))
    <div class="markdown" dir="ltr"><p dir="ltr"><strong>5*3*2</strong> &lt;b&gt;</p>
    </div>
    """
    tokens = _PARSER.parse(text)
    for number, token in enumerate(tokens):
        token.hidden = False  # A list's items get paragraphs too, which keep their line breaks.
        if token.type == "paragraph_open" and not token.level:
            token.attrSet("dir", _direction([tokens[number + 1]]))
        elif token.type.startswith("heading"):  # The page's own headings are levels 1 to 3.
            token.tag = f"h{min(int(token.tag[1]) + 3, 6)}"
        elif token.type == "list_item_open":  # A browser would count for itself, and hide a sign.
            token.attrSet("data-mark", token.info + token.markup.replace("*", "•"))
        elif token.type in ("th_open", "td_open"):  # Classes, as the page allows no inline style.
            alignment = str(token.attrs.pop("style", "")).removeprefix("text-align:")
            is_long = len(tokens[number + 1].content) > _LONGEST_NARROW_CELL
            token.attrSet("class", alignment + " long" * is_long)
        elif token.type == "table_open":
            token.attrSet("tabindex", 0)
    html = Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))
    return Markup('<div class="markdown" dir="{}">{}</div>').format(_direction(tokens), html)


def _direction(tokens: list[Token]) -> str:
    """Goes by the words outside code, which is in English whatever the answer is in."""
    parts = (part for token in tokens for part in token.children or ())
    return direction(" ".join(part.content for part in parts if part.type == "text"))


def _only_at(start: str, rule: Callable[..., bool]) -> Callable[..., bool]:
    pattern = re.compile(start)

    def narrowed(state: StateBlock, line: int, end: int, silent: bool) -> bool:
        fits = pattern.match(state.src, state.bMarks[line] + state.tShift[line])
        return bool(fits) and state.level < _DEEPEST and rule(state, line, end, silent)

    return narrowed


def _table(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Ends a table before a row with more cells than its header, which would be dropped."""

    def width(row: int) -> int:
        return len(_BETWEEN_CELLS.findall(state.getLines(row, row + 1, 0, False).strip()))

    if not rules_block.table(state, line, end, True):
        return False
    stops = (row for row in range(line + 2, end) if state.isEmpty(row) or width(row) > width(line))
    return rules_block.table(state, line, next(stops, end), silent)


def _paragraph(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Keeps the first line's indentation, as the parser does for the others."""
    rules_block.paragraph(state, line, end, silent)
    state.tokens[-2].content = state.getLines(line, state.line, state.blkIndent, False).rstrip()
    return True


def _emphasis(state: StateInline, silent: bool) -> bool:
    """Takes stars around words, and not those of `5*3*2`, `f*ck` or `COUNT(*)`."""
    start, known = state.pos, len(state.delimiters)
    if state.src[start] != "*" or not rules_inline.emphasis.tokenize(state, silent):
        return False
    for star in state.delimiters[known:]:
        star.open &= bool(_STARS_OPEN.match(state.src, start))
        star.close &= bool(_STARS_CLOSE.match(state.src, start))
    return True


def _inline_code(state: StateInline, silent: bool) -> bool:
    """Takes backticks around words, and not those that stand for apostrophes or quotation marks."""
    return bool(_CODE.match(state.src, state.pos)) and rules_inline.backtick(state, silent)


def _fence(renderer: Any, tokens: list[Token], number: int, *_: Any) -> str:
    """Shows whatever follows the opening backticks, which is usually the language."""
    block = '<figure dir="ltr"><figcaption>{}</figcaption><pre tabindex="0">\n{}</pre></figure>'
    return str(Markup(block).format(tokens[number].info.strip(), tokens[number].content))


def _parser() -> MarkdownIt:
    parser = MarkdownIt("zero").enable([*_BLOCKS, "table", "fence", "emphasis", "backticks"])
    for name, (rule, start) in _BLOCKS.items():
        ends = ["paragraph", "blockquote", *["list"] * (name in ("blockquote", "hr"))]
        parser.block.ruler.at(name, _only_at(start, rule), {"alt": ends})
    parser.block.ruler.at("table", _table, {"alt": ["paragraph"]})
    parser.block.ruler.at("paragraph", _paragraph)
    parser.inline.ruler.at("emphasis", _emphasis)
    parser.inline.ruler.at("backticks", _inline_code)
    parser.add_render_rule("fence", _fence)
    return parser


_PARSER = _parser()
