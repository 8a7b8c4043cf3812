"""What `submit` and `fetch` start on a cluster: `python -m despur.cli.head_node`.

It is no part of the public interface: the client brings this code along with each call.
"""

import sys

from despur.cli.main import main
from despur.commands import head_node
from despur.errors import InputError


def _serve(verb: str, *arguments: str) -> None:
    if verb == "receive":
        head_node.receive(*arguments)
    elif verb == "offer":
        head_node.offer(*arguments)
    else:
        upload, name, *options = arguments
        sys.argv = ["despur", "run", *head_node.unpack(upload, name), "--address=auto", *options]
        main()


if __name__ == "__main__":
    try:
        _serve(*sys.argv[1:])
    except (InputError, OSError) as error:
        print(f"despur: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
