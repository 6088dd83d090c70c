"""The one error that users see, and its common phrases."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# `user:password@`, in which the password may hold any character, or `token@`. A Path keeps one slash of the two.
URL_USER_INFO = re.compile(r"(?<=:/)(/?)[^\s/:]*:\S*@|(?<=://)[^\s/]*@")
URL_SECRET_PARAMETER = re.compile(
    r"(?i)([?&;][\w.-]{0,40}(?:token|pass|pwd|secret|key|sig|credential|auth)[\w.-]{0,40}=)[^\s&;'\"]+"
)


class AutoMLError(ValueError):
    """Something that the user can put right. The message gives the cause and the remedy.

    >>> raise unknown("family", "lightgmb", ["lightgbm", "linear"])
    Traceback (most recent call last):
    automl_core.errors.AutoMLError: Unknown family 'lightgmb'. Did you mean 'lightgbm'?
    """

    def __init__(self, message: object = "") -> None:
        super().__init__(redact_credentials(str(message)))


def redact_credentials(text: str) -> str:
    """Mask the user, the password and secret query parameters of each URL in `text`.

    >>> redact_credentials("https://me:p@ss/word@example.com/runs?page=2&token=abc")
    'https://***@example.com/runs?page=2&token=***'
    """
    return URL_SECRET_PARAMETER.sub(r"\1***", URL_USER_INFO.sub(r"\1***@", text))


def strip_credentials(uri: str) -> str:
    """An address less its user, password and query, even if those hold marks that should have been encoded.

    >>> strip_credentials("https://me:p@ss/word@example.com/mlflow?token=abc")
    'https://example.com/mlflow'
    """
    found = re.match(r"[\w+]+://", uri)
    scheme = found[0] if found else ""
    before, _, after = uri.removeprefix(scheme).rpartition("@")
    if re.search("[?#;]", before):  # the @ may end a password, or be part of a token
        return f"{scheme}..."
    return scheme + re.split("[?#;]", after)[0]


def listed(values: Iterable[object], most: int = 12) -> str:
    shown = [repr(value) for value in values]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def unknown(what: str, name: object, known: Iterable[object]) -> AutoMLError:
    """An error for a name that does not exist, which suggests the nearest that does."""
    spellings = {str(option).casefold(): option for option in known}
    nearest = get_close_matches(str(name).casefold(), spellings, n=1)
    if nearest:
        return AutoMLError(f"Unknown {what} {name!r}. Did you mean {spellings[nearest[0]]!r}?")
    return AutoMLError(f"Unknown {what} {name!r}. Choose from: {listed(spellings.values(), 25)}.")


def describe(error: BaseException) -> str:
    """One line for an error. Our own speak for themselves; any other gets its type's name.

    >>> describe(KeyError("a"))
    "KeyError: 'a'"
    """
    if isinstance(error, AutoMLError):
        return str(error)
    return redact_credentials(f"{type(error).__name__}: {' '.join(str(error).split())}")[:500]
