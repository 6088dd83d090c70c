"""Naming the format of a file that failed to read as CSV. It only improves the error, and never selects a reader."""

import re

from automl_core.errors import AutoMLError

HEAD_BYTES = 8000
_EXPORT = "Export the table as CSV, TSV, Parquet or Excel."
_BINARY_SIGNATURES = {
    rb"\xff\xfe|\xfe\xff": "UTF-16 text. Set the option encoding to utf-16.",
    rb"([\t-~]\0){4}": "UTF-16 text. Set the option encoding to utf-16-le.",
    rb"(\0[\t-~]){4}": "UTF-16 text. Set the option encoding to utf-16-be.",
    rb"SQLite format 3": f"a SQLite database. {_EXPORT}",
    rb"ARROW1": f"an Arrow or Feather file. {_EXPORT}",
    rb"\x80[\x02-\x05]": f"a pickle. {_EXPORT}",
    rb"PAR1": "a Parquet file. Give it the suffix .parquet.",
    rb"PK\x03\x04": "a workbook or a ZIP archive. Give it its suffix, such as .xlsx or .zip.",
    rb"\x1f\x8b": "a gzip file. Give it the suffix .gz.",
    rb"BZh|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc": "compressed, and neither .gz nor .zip. Decompress it.",
    rb"": f"a binary file. {_EXPORT}",
}
_TEXT_SIGNATURES = {
    rb'[\s\[]*\{\s*"': f"JSON. {_EXPORT}",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": f"HTML or XML. {_EXPORT}",
    rb"%PDF": f"a PDF document. {_EXPORT}",
}


def check_signature(head: bytes, path: str, encoding: str) -> None:
    """Raise if `head`, the first bytes of the file at `path`, shows that it is not delimited text in `encoding`."""
    is_binary = "\0" in head.decode(encoding, errors="replace")
    for signature, description in (_TEXT_SIGNATURES | (_BINARY_SIGNATURES if is_binary else {})).items():
        if re.match(signature, head):
            raise AutoMLError(f"Cannot read {path} as CSV: it is {description}") from None
