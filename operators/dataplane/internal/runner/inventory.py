"""Ansible inventory plugin that keeps the values of Secrets as they are, and out of the log.

It is loaded before Ansible reads any of them. Ansible prints everything through one class, Display, so that is
where they are masked. Texts are compared without the characters that quoting, escaping or wrapping them adds.
"""

import base64
import functools
import json
import os
import re
import sys
import urllib.parse
import zlib

from ansible.plugins.inventory import BaseInventoryPlugin
from ansible.plugins.loader import inventory_loader
from ansible.release import __version__
from ansible.utils.display import Display

PIECES_PATH = "/runner/rackyard/sensitive"
MIN_LENGTH = 3
# Anything shorter is hidden only where it is a whole word.
WORD_LENGTH = 5
# Anything shorter is not looked for in base64.
BASE64_LENGTH = 6

COLOUR = r"\x1b\[[0-9;]*m"
FILLER = re.compile(COLOUR + r"""|[\s"'\\]""")
KEPT = re.compile(COLOUR + r"""|([^\s"'\\])""")
# Ansible quotes the lines of the inventory around a warning, and cuts off long ones.
INVENTORY_VALUE = re.compile(r'(?<=!unsafe )".*')
# The n of an escaped line break is no part of the next word.
WORD_END = re.compile(r"(?<!\\)[A-Za-z0-9]")


def spellings(piece):
    yield piece
    yield json.dumps(piece)
    yield json.dumps(piece, ensure_ascii=False)
    yield repr(piece)
    yield urllib.parse.quote(piece)
    yield urllib.parse.quote(piece, safe="")
    data = piece.encode()
    if len(data) >= BASE64_LENGTH:
        # Within a longer text it can start at any of three offsets. The characters at its edges depend on its neighbours.
        for offset in range(3):
            encoded = base64.b64encode(bytes(offset) + data).decode()
            yield encoded[(offset * 8 + 5) // 6:(offset + len(data)) * 8 // 6]


class Mask:
    def __init__(self, pieces):
        self.hidden = {FILLER.sub("", text) for piece in pieces for text in spellings(piece)}
        self.lengths = {}
        for text in self.hidden:
            if len(text) >= MIN_LENGTH:
                self.lengths.setdefault(text[:MIN_LENGTH], set()).add(len(text))

    def __call__(self, text):
        bare = FILLER.sub("", text)
        found = [
            (at, length)
            for at in range(len(bare))
            for length in self.lengths.get(bare[at:at + MIN_LENGTH], ())
            if at + length <= len(bare) and bare[at:at + length] in self.hidden
        ]
        if not found:
            return text
        places = [match.start() for match in KEPT.finditer(text) if match.group(1)]
        parts, done = [], 0
        for at, length in found:
            start, end = places[at], places[at + length - 1] + 1
            if length < WORD_LENGTH and (start > 0 and WORD_END.match(text, start - 1) or WORD_END.match(text, end)):
                continue
            if start > done or not parts:
                parts += [text[done:start], "***"]
            done = max(done, end)
        return "".join(parts) + text[done:]


def install():
    with open(PIECES_PATH, "rb") as packed:
        mask = Mask(json.loads(zlib.decompress(packed.read())) or [])
    display = Display.display

    @functools.wraps(display)
    def masked(self, msg, *args, **kwargs):
        return display(self, mask(INVENTORY_VALUE.sub("***", str(msg))), *args, **kwargs)

    Display.display = masked
    Display.rackyard_mask = staticmethod(mask)

    # A program that a lookup starts would write past Display.
    sys.stderr = open(os.dup(2), "w", buffering=1, encoding="utf-8", errors="replace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


# Ansible may load this file more than once.
if not hasattr(Display, "rackyard_mask"):
    install()


def keep_as_text(inventory):
    """Before 2.19, Ansible evaluates "{{ name }}" if it looks like a list, a dict or a boolean, unless it has this type."""
    from ansible.utils.unsafe_proxy import AnsibleUnsafeText, NativeJinjaUnsafeText

    for owner in [*inventory.groups.values(), *inventory.hosts.values()]:
        for name, value in owner.vars.items():
            literal = isinstance(value, AnsibleUnsafeText) or isinstance(value, str) and value in ("True", "False")
            if literal and Display.rackyard_mask(value) != value:
                owner.vars[name] = NativeJinjaUnsafeText(value)


class InventoryModule(BaseInventoryPlugin):
    NAME = "rackyard"

    def verify_file(self, path):
        return os.path.basename(path) == "hosts"

    def parse(self, inventory, loader, path, cache=True):
        inventory_loader.get("yaml").parse(inventory, loader, path, cache)
        if tuple(map(int, __version__.split(".")[:2])) < (2, 19):
            keep_as_text(inventory)
