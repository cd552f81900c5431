"""The `gfdl` command."""

import sys

import typer

from gfdl.cli import commands, serve
from gfdl.errors import UserError

_COMMANDS = [commands.read, commands.train, commands.predict, commands.evaluate, commands.animate]


def main() -> None:
    """Run the command in `sys.argv`, or start the app if it names none."""
    program = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    names = [command.__name__ for command in _COMMANDS]
    # The app has no command word, since a path may stand first.
    if set(sys.argv[1:2]) & set(names):
        for command in _COMMANDS:
            program.command()(command)
    else:
        epilog = f"Other commands, each with --help: gfdl {', '.join(names)}"
        program.command(epilog=epilog)(serve.start_app)
    try:
        program()
    except (UserError, OSError) as error:
        sys.exit(str(error))
