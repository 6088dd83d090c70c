"""What a column's name suggests. A name orders tests and breaks ties, and decides nothing."""

import re

ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|no|nr|serial)\.?$|^id[\W_])|[a-z]I[dD]$")
ROW_NAME = re.compile(
    r"(?i)unnamed: ?\d+(\.\d+)?|level_0|_*index(_level_0__)?|idx|#?|n|seq|obs|(row|record|line)[\W_]?(n[a-z]*|i[a-z]*)?"
)


def named_like_id(name: object) -> bool:
    return bool(ID_NAME.search(str(name)) or ROW_NAME.fullmatch(str(name)))
