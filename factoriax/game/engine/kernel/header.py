"""The two headers that Python writes for C: the game's numbers, and the entry points' arrays."""

import functools
import re
from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import Any

import numpy as np

from factoriax.game.engine import constants, feeding, slots
from factoriax.game.engine.constants import bit_mask
from factoriax.game.engine.kernel import signatures, tables
from factoriax.game.engine.kernel.signatures import ENTRIES, LIMITS, Entry, Statics

_NUMBERS = {
    constants: ("NUM_.*", "MAX_(ORE|SLOT_COUNT|TICKS)", "MINER_FILL_LEVEL", "MACHINE_ITEM_OFFSET"),
    slots: ("COUNT_BITS",),
    tables: (".*_CODES", "MAX_KINDS", "RAMP_ROWS"),
    signatures: ("MAX_(BUFFERS|TILES|VIEW_SIDE)", "OWN_FRACTIONS", "WARP.*", "QUICK.*", ".*ROOM.*"),
}


def _by_code(table: Mapping[Any, int], codes: int = tables.LABEL_CODES) -> list[int]:
    return [table.get(code, 0) for code in range(codes)]


def _c_type(dtype: np.dtype) -> str:
    named = {struct: name for name, struct in tables.STRUCTS.items()}
    named |= {np.dtype(np.bool_): "bool", np.dtype(np.float32): "float"}
    return named.get(dtype, f"{dtype.name}_t")


def _numbers() -> dict[str, int]:
    c = constants
    enums: dict[str, type[IntEnum]] = {"BLOCK": c.BlockType, "DIRECTION": c.Direction}
    enums |= {"MACHINE": c.Machine, "ITEM": c.ItemType, "ACTION": c.Action}
    numbers = {f"{prefix}_{one.name}": int(one) for prefix, enum in enums.items() for one in enum}
    for module, patterns in _NUMBERS.items():
        names = filter(re.compile("|".join(patterns)).fullmatch, vars(module))
        numbers |= {name: int(getattr(module, name)) for name in names}
    numbers |= {
        name: bit_mask(getattr(c, name)) for name in ("CRAFTERS", "FED_MACHINES", "TRANSPORT")
    }
    numbers["LIFTERS"] = bit_mask(feeding.LIFTERS)
    numbers |= {"NUM_BLOCKS": len(c.BlockType), "NUM_MACHINES": len(c.Machine)}
    return numbers | {"NUM_PACKS": len(c.SCIENCE_PACKS), "NUM_ENTRIES": len(ENTRIES)}


def _constants() -> Iterator[str]:
    yield '#include "lanes.h"'
    yield f"enum {{ {', '.join(f'{name} = {n}' for name, n in _numbers().items())} }};"
    c = constants
    arrays = {
        "ORE_OF_BLOCK": _by_code(c.ORE_OF_BLOCK),
        "SLOT_CAPACITY": _by_code(c.SLOT_CAPACITY),
        "CROSSING_LANES": _by_code(
            {way: bit_mask(lanes) for way, lanes in c.CROSSING_LANES.items()}
        ),
        "SPLITTER_SIDES": _by_code(
            {way: bit_mask(sides) for way, sides in c.SPLITTER_SIDES.items()}
        ),
        "OUTLETS": _by_code(feeding.OUTLET_BITS, tables.PIECE_CODES),
        "INLETS": _by_code(feeding.INLET_BITS, tables.PIECE_CODES),
        "FED_BY": _by_code(feeding.FED_BY_BITS),
        "STEP_X": c.STEP[:, 0],
        "STEP_Y": c.STEP[:, 1],
        **{name: getattr(c, name) for name in ("STACK_LIMIT", "SCIENCE_PACKS", "FACING")},
    }
    for name, array in arrays.items():
        kind = "int16_t" if name.startswith("STEP") else "uint16_t"
        yield f"static const {kind} {name}[] = {{{', '.join(str(int(n)) for n in array)}}};"

    for name, struct in tables.STRUCTS.items():
        yield "typedef struct {"
        for field in struct.names or ():
            lengths = "".join(f"[{length}]" for length in struct[field].shape)
            yield f"    {_c_type(struct[field].base)} {field}{lengths};"
        yield f"}} {name};"
        yield f'static_assert(sizeof({name}) == {struct.itemsize}, "NumPy lays it out alike.");'
    yield f"typedef struct {{ int32_t {', '.join(Statics._fields)}; }} Statics;"


def _arrays_of(name: str, entry: Entry) -> Iterator[str]:
    """A struct with a pointer to one episode's row of each array, and a function that fills it."""
    rows = [(n, f"{_c_type(row.dtype)} *", "result") for n, row in entry.updated.items()]
    rows += [(n, f"{_c_type(row.dtype)} *", "result") for n, row in entry.made.items()]
    rows += [(n, f"const {_c_type(row.dtype)} *", "argument") for n, row in entry.read.items()]
    struct = f"{name.title().replace('_', '')}Arrays"
    yield f"typedef struct {{ {' '.join(f'{kind}{n};' for n, kind, _ in rows)} }} {struct};"
    yield f"static inline {struct} {name}_arrays(const Call *call, uint32_t episode) {{"
    yield f"    {struct} own;"
    for index, (field, kind, role) in enumerate(rows):
        yield f"    own.{field} = ({kind}){role}_row(call, {index}, episode);"
    yield "    return own;\n}"


def _signature_of(entry: Entry) -> str:
    """The initialiser of a `Signature`."""
    rows = [*entry.updated.values(), *entry.made.values(), *entry.read.values()]
    if not rows:
        return "{2 * s->in_place + 1, s->in_place, 0, {0}}"
    statics = re.compile(rf"\b({'|'.join(Statics._fields)})\b")
    lengths = (statics.sub(r"(uint64_t)s->\1", row.length) for row in rows)
    sizes = ", ".join(f"{row.dtype.itemsize} * ({n})" for row, n in zip(rows, lengths, strict=True))
    room = f"SPARE_ROOM + ({entry.room} * bordered + 7) / 8 * 8" if entry.room else "0"
    return f"{{{len(rows)}, {len(rows) - len(entry.read)}, {room}, {{{sizes}}}}}"


def _signatures() -> Iterator[str]:
    yield '#include "call.h"'
    yield f"#define FOR_EACH_ENTRY(X) {' '.join(f'X({name})' for name in ENTRIES)}"
    for name, entry in ENTRIES.items():
        yield from _arrays_of(name, entry) if entry.read else ()

    yield "#ifndef ON_A_CARD"
    yield f"enum {{ {', '.join(f'ENTRY_{name.upper()}' for name in ENTRIES)} }};"
    yield "/* The bytes of an episode's working memory, and of each row. A row of 0 is any. */"
    yield "typedef struct { int buffers, results; uint64_t room, rows[MAX_BUFFERS]; } Signature;"
    yield "static inline Signature signature_of(const Statics *s) {"
    yield "    uint64_t height = s->height, width = s->width;"
    yield "    uint64_t tiles = height * width, bordered = (height + 2) * (width + 2);"
    for index, entry in enumerate(ENTRIES.values()):
        yield f"    if (s->entry == {index}) return (Signature){_signature_of(entry)};"
    yield "    return (Signature){0};\n}"
    limits = [f"s->{name} <= {most}" for name, most in LIMITS.items()]
    yield "static inline bool is_within_limits(const Statics *s) {"
    yield f"    return (uint64_t)s->height * s->width <= MAX_TILES && {' && '.join(limits)};\n}}"
    yield "#endif"


@functools.cache
def written_headers() -> Mapping[str, str]:
    """Return the text of each, by its file's name."""
    headers = {"constants.h": _constants(), "signatures.h": _signatures()}
    return {name: "\n".join(["#pragma once", *lines, ""]) for name, lines in headers.items()}
