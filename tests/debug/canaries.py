"""A distinct secret for each route by which one could leak, and a search for any piece of any."""

import base64
import hashlib
import re
from urllib.parse import quote

PIECE = 6
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"


def canary(route):
    """Of letters that make no word, with a slash for URLs to encode. It is long enough for pytest to shorten."""
    letters = "".join(_LETTERS[byte % len(_LETTERS)] for byte in hashlib.sha512(route.encode()).digest()[:60])
    return letters if route == "never-seen" else f"{letters[:30]}/{letters[30:]}"


def encoded(route):
    return base64.b64encode(canary(route).encode()).decode()


def digits(route):
    return str(int(hashlib.sha256(route.encode()).hexdigest(), 16))[:16]


def leaks(routes, texts):
    """Each as its route, the place, and the line."""
    forms = {form: route for route in routes for form in (canary(route), encoded(route), quote(canary(route), safe=""))}
    pieces = {form[at : at + PIECE]: route for form, route in forms.items() for at in range(len(form) - PIECE + 1)}
    found = {}
    for place, text in texts.items():
        text = re.sub(r"sha256-[\w+/=]+", "", text)  # By chance a hash may hold a piece.
        for word in set(re.findall(rf"[\w/%+=]{{{PIECE},}}", text)):
            for at in range(len(word)):
                if route := pieces.get(word[at : at + PIECE]):
                    found[route, place] = text[max(0, text.index(word) - 60) :][:160]
    return found
