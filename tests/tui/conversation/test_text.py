import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from tui.conversation import highlight
from tui.conversation.lines import text_in, wrap
from tui.conversation.pieces import Splitter, pieces_of
from tui.text import dollars, printable, tokens

FRAGMENTS = [
    "```py\n",
    "```\n",
    "  ",
    "- a",
    "1. b",
    "\n",
    "\r\n",
    "\n\n",
    "|a|b|\n|-|-|\n",
    "> ",
    "漢",
    "*",
    "x\n" * 30,
]
markdown = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)


def drawn(text, width=40):
    lines = [line for piece in pieces_of(text) for line in piece.lines(width)]
    return [(text_in(line.margin) + line.text)[2:].rstrip() for line in lines]


def test_control_codes_are_spelt_out():
    assert printable("\x1b[2J\x9b\u202e\ud800\r\n\ta\r") == "␛[2J<U+009B><U+202E><U+D800>\n\ta␍"


def test_figures():
    assert [tokens(n) for n in (7, 400, 31_420, 999_999, 1_500_000)] == ["7", "0.4k", "31.4k", "1M", "1.5M"]
    assert [dollars(n) for n in (None, 0, 0.001, 1234.5)] == ["$?", "$0.00", "<$0.01", "$1,234.50"]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["a", "word", " ", "漢字", "👩‍💻", "e\u0301"])).map("".join), st.integers(4, 30)
)
def test_wrapped_rows_fit_and_join_up_to_the_text(text, width):
    rows = wrap([(text, "")], width)
    assert "".join(row.text for row in rows) == text
    assert all(cell_len(row.text.rstrip(" ")) <= width for row in rows)


@settings(derandomize=True, deadline=None)
@given(markdown, st.integers(1, 9), st.integers(1, 60))
def test_a_stream_ends_as_the_whole_text_would(text, step, width):
    splitter, pieces = Splitter(), []
    for start in range(0, len(text) + 1, step):
        pieces += splitter.feed((text + "\n")[start : start + step])
        splitter.rest()
    pieces += splitter.rest()
    assert [piece.lines(width) for piece in pieces] == [piece.lines(width) for piece in pieces_of(text)]


def test_an_open_fence_leaves_little_to_draw_again():
    splitter = Splitter()
    finished = splitter.feed("```python\n" + "x = 1\n" * 1000)
    assert sum(piece.text.count("x") for piece in splitter.rest()) <= 20
    assert sum(piece.text.count("x") for piece in finished + splitter.rest()) == 1000


def test_a_long_string_keeps_its_colour_across_pieces():
    highlight.load("python")
    code = "```python\n" + "x = 1\n" * 15 + 's = """\n' + "if words\n" * 15 + '"""\n' + "if code: pass\n" * 15
    lines = [line for piece in pieces_of(code) for line in piece.lines(40)]
    assert {line.spans[0][1] for line in lines if "words" in line.text} == {"success"}
    assert {line.spans[0][1] for line in lines if "code" in line.text} == {"primary"}


@pytest.mark.parametrize(
    ("source", "rows"),
    [
        ("# Title\n**bold** `code`", ["Title", "", "bold code"]),
        ("3. a\n   - b\n4. c", ["3. a", "   • b", "4. c"]),
        ("1. a\n   ```\n   b\n   ```\n   c\n2. d", ["1. a", "    b", "   c", "2. d"]),
        ("````\n```\n````\nafter", [" ```", "after"]),
        ("[safe](http://elsewhere)", ["safe (http://elsewhere)"]),
        ("<b>[/x]</b> &#x202e;\n\n[1]: note", ["<b>[/x]</b> <U+202E>", "[1]: note"]),
        (
            "|a|b|\n|-|-:|\n|漢|10|",
            ["╭────┬────╮", "│ a  │  b │", "├────┼────┤", "│ 漢 │ 10 │", "╰────┴────╯"],
        ),
    ],
)
def test_markdown(source, rows):
    assert drawn(source) == rows


@pytest.mark.parametrize("columns", [2, 9])
def test_a_wide_table_fits_and_loses_nothing(columns):
    rows = drawn("|name" * columns + "|\n" + "|-" * columns + "|\n" + ("|" + "word " * 9) * columns + "|")
    assert max(map(cell_len, rows)) <= 38
    assert "".join(rows).count("word") == 9 * columns


def test_endless_nesting_is_shown():
    assert "x" in "".join(drawn("*" * 1500 + "x" + "*" * 1500))
