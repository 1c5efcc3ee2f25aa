"""Seeded manifests: odd scalars and keys, anchors and merges, JSON, lists and separators."""

import json
import re

WORDS = re.findall(
    r"\S+",
    """y n yes no on off true false null ~ .inf -.inf +.inf .nan = << inf nan infinity
    2024-01-02 2024-1-2T3:04:05Z 22:30 1:02:03 -1:30.5 100m 1Gi 1.2.3 1,000 a:b a?b a: :a http://a/b?c=d é""",
)
PIECES = [*"0011789__..eE+-:", "0x", "0o", "0b", "0X", "0O", "0B", "f", "00", "e-", "e+", "12345", "p"]
EDGES = [2**31, 2**53, 2**63, 2**64, 10**6, 10**21]
TAGS = ["!!str", "!!int", "!!float", "!!bool", "!!null", "!!binary", "!!timestamp", "!", "!own"]
ESCAPES = [f"\\{each}" for each in (*'nt/\\"e0N_q', "x41", "xe9", "u00e9", "U0001F680", r"ud83d\ude80", "ud83d")]
ESCAPES += [*"a 1/é\N{ROCKET}", ":]"]
SEPARATORS = ["---\n"] * 8 + ["--- \n", "--- # next\n", "---#\n", "---\n---\n", "---\n# empty\n---\n", "...\n---\n"]
SEPARATORS += ["---\nnull\n---\n", "---\t\n", "----\n", "--- !!map\n", "--- {}\n", "%YAML 1.1\n---\n", "---\n\ufeff"]


def bare(random):
    match random.randrange(6):
        case 0:
            return random.choice([str, str, str.upper, str.title])(random.choice(WORDS))
        case 1:
            number = random.choice(EDGES) + random.randint(-2, 2)
            spelling = random.choice(["{}", "{}.0", "{:#x}", "{:#o}", "0{:o}", "{:#b}", "{:_}", "{:e}"])
            return random.choice(["", "", "-", "+"]) + spelling.format(number)
        case 2:
            mantissa = round(random.uniform(-10, 10), random.randrange(18))
            return (
                f"{mantissa}{random.choice('eE')}{random.choice([random.randint(-9, 24), random.randint(-330, 330)])}"
            )
        case _:
            return "".join(random.choices(PIECES, k=random.randint(1, 5)))


def scalar(random):
    match random.randrange(12):
        case 0:
            return f"{random.choice(TAGS)} {random.choice([bare(random), 'aGk=', '/+8=', '4oI=', repr(bare(random))])}"
        case 1:
            return f"'{bare(random)}'"
        case 2:
            return '"' + "".join(random.choices(ESCAPES, k=random.randint(0, 3))) + '"'
        case _:
            return bare(random)


def flow(random, anchors, depth=0):
    """A value on one line. There are few names, so anchors are defined again and keys meet in merges."""
    if anchors and random.random() < 0.25:
        return f"*{random.choice(anchors)} "
    anchor = ""
    if random.random() < 0.4:
        anchors.append(random.choice("pqr"))
        anchor = f"&{anchors[-1]} "
    if depth > 2 or random.random() < 0.3:
        return anchor + random.choice(["1", "two", "3.0", "y", "1e6", "", scalar(random)])
    if random.random() < 0.3:
        return anchor + "[" + ", ".join(flow(random, anchors, depth + 1) for _ in range(random.randrange(3))) + "]"
    return anchor + mapping(random, anchors, depth)


def mapping(random, anchors, depth):
    def entry():
        key = random.choice(["a", "b", "c", "d", "<<", "<<", "'<<'"])
        if key != "<<" or depth > 2 or random.random() < 0.2:
            return f"{key}: {flow(random, anchors, depth + 1)}"
        merged = [mapping(random, anchors, depth + 1) for _ in range(random.randint(1, 2))]
        return f"<<: {merged[0]}" if len(merged) == 1 else f"<<: [{', '.join(merged)}]"

    return "{" + ", ".join(entry() for _ in range(random.randrange(4))) + "}"


def yaml_data(random):
    match random.randrange(10):
        case 0 | 1:
            return f"  {scalar(random)}: value\n"
        case 2:
            brackets = random.choice(["[%s]", "{a: %s}", "{%s: a}", "{%s}", "[%s, a]", "[éé, %s]"])
            return f"  value: {brackets % scalar(random)}\n"
        case 3 | 4:
            anchors = ["p"]
            lines = [f"  {key}: {flow(random, anchors)}\n" for key in random.sample(["a", "b", "c", "<<"], 2)]
            return "  base: &p {a: 0, d: 0}\n" + "".join(lines)
        case 5:
            lines = random.choices(["    one", "      two", "", "    --- ", "    # three", "    \tfour"], k=3)
            return f"  value: {random.choice('|>')}{random.choice(['', '-', '+', '2'])}\n" + "\n".join(lines) + "\n"
        case _:
            return f"  value: {scalar(random)}\n"


def json_data(random):
    text = '"' + "".join(random.choices(ESCAPES, k=2)) + '"'
    number = random.choice([bare(random), json.dumps(10 ** random.uniform(-9, 25)), "1.0", "-0", "-0.0", "NaN"])
    return f'{{"a": {random.choice([text, number, number])}, "{random.choice("abbbb")}": [null, true, {{}}]}}'


def revision(name):
    """The server keeps this kind's data as it comes."""
    return {"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": {"name": name}, "revision": 1}


def yaml_document(random, name):
    head = f"apiVersion: apps/v1\nkind: ControllerRevision\nmetadata: {{name: {name}}}\nrevision: 1\n"
    return f"{head}data:\n{yaml_data(random)}"


def json_document(random, name):
    head = json.dumps(revision(name), indent=random.choice([None, 2, "\t"]))
    return f'{head[:-1]}, "data": {json_data(random)}}}'


def json_stream(random, names):
    """kubectl reads a value that is not JSON as YAML, and drops the rest, unless its scanner trips on looking ahead."""
    is_dropped = False
    for name in names:
        text = json.dumps(revision(name) | {"data": {}}) if is_dropped else json_document(random, name)
        try:
            json.loads(text.replace("NaN", "?"))
        except ValueError:
            is_dropped = True
        yield text


def listing(random, name):
    kind, items = random.choice(["List", "ControllerRevisionList"]), []
    for number in range(random.randrange(4)):
        item = revision(f"{name}-{number}") | {"data": {"number": number}}
        if kind != "List" and random.random() < 0.7:
            del item["apiVersion"], item["kind"]
        if random.random() < 0.3:
            item["metadata"]["resourceVersion"] = "7"
        items.append(item)
    return {"apiVersion": "v1" if kind == "List" else "apps/v1", "kind": kind, "metadata": {}, "items": items}


def manifest(random, name):
    """The bytes of a file, in which each object's name starts with `name` and a hyphen."""
    names = [f"{name}-{number}" for number in range(random.randint(1, 3))]
    match random.randrange(10):
        case 0:
            text = random.choice(["", " ", "\n", "\n\n"]).join(json_stream(random, names))
        case 1:
            text = json.dumps(listing(random, names[0])) + "\n"
        case 2 | 3:
            kinds = [yaml_document, yaml_document, lambda *given: json_document(*given) + "\n"]
            parts = [random.choice(SEPARATORS) + random.choice(kinds)(random, each) for each in names]
            text = "".join(parts).removeprefix(random.choice(["", "---\n"]))
        case _:
            text = yaml_document(random, names[0])
    text = text.removesuffix(random.choice(["", "\n"])).replace("\n", random.choice(["\n", "\n", "\r\n"]))
    return text.encode(random.choice(["utf-8"] * 8 + ["utf-8-sig", "utf-16"]))
