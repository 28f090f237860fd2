"""Scripted work for the pipeline to act on."""

import random
import re

from bench.testbed import Reply, call, say
from tests.driver import prefix

WORDS = ["parse", "row", "item", "limit", "cache", "index", "value", "token", "path", "config", "merge"]

# A tenth of the usual sizes, so that every layer is reached in a few dozen steps.
SMALL = {"working_set": 14_000, "verbatim": 2_500}
ONLY = dict.fromkeys(("budget", "snip", "microcompact", "collapse", "auto_compact"), False)


def only(layer, **settings):
    return SMALL | ONLY | {layer: True} | settings


def text(mark, tokens):
    """About that many tokens by the fake's count, in lines that each carry the mark."""
    chance = random.Random(mark)
    return "".join(f"{' '.join(chance.choices(WORDS, k=8))} <{mark}>\n" for _ in range(max(1, tokens // 18)))


def reads(root, count, tokens=700, first=0, thinking=0):
    """Steps that each read a file of their own, `f7.txt` being full of `<f7>`."""
    steps = []
    for number in range(first, first + count):
        (root / f"f{number}.txt").write_text(text(f"f{number}", tokens))
        steps.append(Reply([say(f"Reading {number}."), call("Read", file_path=f"f{number}.txt")], thinking))
    return steps


def last_result(request):
    results = [block for block in request["messages"][-1]["content"] if block["type"] == "tool_result"]
    return results[-1]["content"][0]["text"]


def words_of(request):
    """The user's folded messages, each with its status."""
    texts = "\n".join(block.get("text", "") for block in prefix(request))
    framed = re.findall(
        r'<user-message id="\d+" status="(\w+)[^"]*">\n(.*?)\n</user-message>', texts, re.DOTALL
    )
    return {words: status for status, words in framed}
