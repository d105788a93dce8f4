"""Markdown is shown as a chat shows it, and any other text as it was typed."""

import re
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from confdiff_jax.collecting.markdown import as_html

CHAT = """# Plan

Use *this*, **that**, ***both*** and `a < b`. 这是**重点**内容 (**Note:** *why?*)
### Steps
1. First
   - nested, with **`code`**
2. Second

> Quoted

---
| Name | Size |
|:--|--:|
| `a \\| b` | **1** |
"""
PIECES = [*"ab1 \t\n\n*`#>-+|\\_[]()<&:", "```", "1. ", "- ", "> ", "## ", "\n|-|-|\n", "<b>"]
TAGS = "div p em strong code h4 h5 h6 ul ol li blockquote hr figure figcaption pre"


def parsed(html):
    return ElementTree.fromstring(f"<div>{html}</div>".replace("<hr>", "<hr/>"))


def seen(text):
    """What a reader gets, with the marks that the style sheet puts before a list's items."""
    html = re.sub(r'<li data-mark="(.*?)">', r"<li>\1", str(as_html(text)))
    return "".join(parsed(html).itertext())


def test_a_chat_s_answer_has_the_parts_that_standard_markdown_gives_it():
    def parts(html):
        found = (each for each in parsed(html).iter() if each.tag not in ("div", "p"))
        return [(each.tag.rstrip("123456"), "".join(each.itertext()).split()) for each in found]

    assert parts(as_html(CHAT)) == parts(MarkdownIt("js-default").render(CHAT))


@pytest.mark.parametrize(
    "text",
    [
        "5*3*2 = 30, and 2**3 < 4**2, but (a+b)*(c+d)*(e+f) or 5 * 3 * 2",
        "f*ck this sh*t, х*й п*ц",
        "SELECT COUNT(*), MAX(*) /*why*/ FROM *.csv, **/*.py; f(*args, **kwargs)",
        "__init__ and _private_ in snake_case_name",
        r"\(x^* + y^*\) \[a_1 \\ b_2\] \{1\} 5\% ¯\_(ツ)_/¯ C:\*",
        "<b>bold</b> <script>alert(1)</script> &amp; <!-- aside --> <http://localhost/>",
        "[1]: http://localhost/\n[a](http://localhost/) ![b](c.png) handlers[0](event)",
        "    Roses are red,\n  violets are blue,  \n\tand so on\\\nand on",
        "# Add one.\nx += 1",
        "#1 choice\n#\n# of rooms: 3",
        ">5 stars\n>>> 1 + 1\n>",
        "*****",
        "Name:\n____\n====",
        "I don`t and can`t, ``quoted'' and ``again''",
        "so cute~~ love it~~ -- (c) ...",
    ],
)
def test_a_text_that_is_not_markdown_is_shown_as_typed(text):
    (paragraph,) = parsed(as_html(text))[0]
    assert (paragraph.tag, paragraph.text, len(paragraph)) == ("p", text, 0)


@pytest.mark.parametrize(
    "text", ["+ battery\n- screen", "1999. Good\n2005. Bad", "1) a\n1) b", "42."]
)
def test_a_list_keeps_its_own_numbers_and_signs(text):
    assert seen(text).split() == text.split()


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
@example("|a|b|\n|-|-|\n|1|2|\n|3|4|5|\n|6|7|")
@example("|a|b|\n|-|-|\n|`1|2`|3|")
@example("- " * 40 + "a\n\nb")
@example("> " * 40 + "a")
@example('```a "><b> b\n1')
def test_only_marks_can_vanish_and_no_text_becomes_a_tag(text):
    marks = r"[\s*•`#>|:\\-]"
    assert re.sub(marks, "", seen(text)) == re.sub(marks, "", text)
    tags = {each.tag for each in parsed(as_html(text)).iter()}
    assert tags <= {*TAGS.split(), "table", "thead", "tbody", "tr", "th", "td"}


def test_code_does_not_decide_which_way_an_answer_runs():
    text = f"استخدم `a b c d e f` هنا\n\n```\n{'some code ' * 50}\n```\n\nf(x);"
    answer = parsed(as_html(text))[0]
    assert [each.get("dir") for each in (answer, *answer)] == ["rtl", "rtl", "ltr", "ltr"]
