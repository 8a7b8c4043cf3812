"""What a command says on standard error."""

import sys

from despur.reports.tables.formats import printable


def tell(text: str) -> None:
    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr)
