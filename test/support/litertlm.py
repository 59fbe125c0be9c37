"""Builds the .litertlm bundles in which language models come."""

import struct

from .flatbuffer import Schema

TOKENIZER, MODEL, WEIGHTS = 4, 3, 7

# The fields of a header that a reader must step over are here too.
HEADER = Schema("""
    file_identifier "none"; root_type Header;
    union Value { A, B, C, D, Number, F, G, H, Text }
    table Number { number: uint; } table Text { text: string; } table Label { key: string; value: Value; }
    table Section { labels: [Label]; begin: ulong; end: ulong; kind: ubyte; }
    table System { labels: [Label]; } table Contents { sections: [Section]; }
    table Header { system: System; contents: Contents; }
""")


def bundle(*sections, version=1, block=16384):
    """Each section is its kind, its bytes and its model's role. Each starts at a multiple of `block`."""
    body, listed = b"", []
    for kind, data, role in sections:
        labels = [
            {"key": "model_type", "value_type": "Text", "value": {"text": role}},
            {"key": "size", "value_type": "Number", "value": {"number": len(data)}},
        ]
        body += bytes(-len(body) % block)
        listed.append({"labels": labels, "begin": block + len(body), "end": block + len(body + data), "kind": kind})
        body += data
    header = HEADER.pack({"system": {"labels": []}, "contents": {"sections": listed}})
    return (struct.pack("<8s4IQ", b"LITERTLM", version, 5, 0, 0, 32 + len(header)) + header).ljust(block, b"\0") + body
