"""The grammar of numbers as people write them."""

import re
from typing import NamedTuple
from unicodedata import normalize

MARKS = (".", ",")
THOUSANDS = {".": ",", ",": "."}  # by decimal mark
MAGNITUDES = {"k": 3, "m": 6, "mm": 6, "mn": 6, "mio": 6, "b": 9, "bn": 9, "t": 12, "tn": 12}  # powers of ten
MAGNITUDES |= {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SYMBOL = "[$€£¥₹₩₽₺₪₫₴₦₱฿]"
_CODES = "usd|eur|gbp|jpy|cny|rmb|inr|chf|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|brl|mxn|zar|krw|sgd|hkd|aed|rub|try|idr"
CURRENCY = re.compile(rf"(?i:[a-z]{{0,2}}{_SYMBOL}|{_CODES}|rs\.?|kr\.?)")
_WORD = r"(?![²³¹¼-¾\u2070-\u218f\u2460-\u24ff])[^\W\d_]+[23]?"  # as in kg or m2, but not the end of 10² or 1½
# Only a currency may come first: letters before digits are a code.
_QUANTITY = re.compile(
    rf"(?P<sign>[+-]?)(?:(?P<currency>{CURRENCY.pattern}) ?(?P<inner_sign>[+-]?))?"
    r"(?P<digits>(?:\d(?:[\d.,' ]*\d)?[.,]?|[.,]\d+)(?:[eE][+-]?\d+)?|(?i:inf(?:inity)?))"
    rf" ?(?:(?:(?P<magnitude>(?i:{'|'.join(MAGNITUDES)})) ?)?(?P<last_currency>{CURRENCY.pattern})"
    rf"|(?P<suffix>%|°|°?{_WORD}(?:[/ ]{_WORD})?\.?))??"
)
_ACCOUNTANTS_MINUS = re.compile(rf"^({_SYMBOL} ?)?\((.*)\)$")
# Digits come in threes, or, in India, in twos before the last three.
_WHOLE_PART = r"\d*|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
_DIGITS = {
    mark: re.compile(rf"(?:{_WHOLE_PART.format(group=re.escape(group))})(?:[{mark}]\d*)?(?:e[+-]?\d+)?|inf(?:inity)?")
    for mark, group in THOUSANDS.items()
}


class Quantity(NamedTuple):
    negative: bool
    digits: str
    currency: str  # in lower case
    suffix: str  # a unit or a magnitude, as written: mW is not MW

    @property
    def unit(self) -> str:
        return self.currency + self.suffix

    def under(self, mark: str) -> float | None:
        """The number if `mark` is the decimal mark, or None if the digits cannot be read so."""
        if not _DIGITS[mark].fullmatch(self.digits):
            return None
        number = float(self.digits.replace(THOUSANDS[mark], "").replace(" ", "").replace("'", "").replace(mark, "."))
        return -number if self.negative else number

    def readings(self) -> dict[str, float]:
        """The number under each decimal mark that can read it."""
        return {mark: number for mark in MARKS if (number := self.under(mark)) is not None}


def quantity(text: str) -> Quantity | None:
    """The parts of a number, from normalised text.

    >>> quantity("($1,200.50)")
    Quantity(negative=True, digits='1,200.50', currency='$', suffix='')
    """
    if text.endswith(")"):
        text = _ACCOUNTANTS_MINUS.sub(r"-\1\2", text)
    elif text.endswith("-") and not text.endswith((",-", ".-")):  # "12,-" is a round price
        text = f"-{text[:-1]}"
    match = _QUANTITY.fullmatch(text.replace("\u2212", "-"))
    if not match:
        return None
    sign, currency, inner_sign, digits, magnitude, last_currency, suffix = match.groups("")
    if len(suffix) > 3:
        suffix = suffix.removesuffix("s")  # 1 year, 2 years
    suffix = magnitude or normalize("NFKC", suffix)  # m² is m2
    return Quantity("-" in (sign, inner_sign), digits.lower(), (currency + last_currency).lower(), suffix)
