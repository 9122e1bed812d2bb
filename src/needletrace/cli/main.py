"""The `needletrace` command: lists the subcommands and turns failures into one plain message."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from needletrace.core.errors import InputError, plain_message
from needletrace.core.version import __version__

EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130
EXIT_PIPE_CLOSED = 141

# Each is the function or App of the same name in the module of the same name, loaded when called.
COMMANDS = {
    "demo": "Track, steer, locate and second-check simulated needles.",
    "track": "Follow a needle's tip through a 2D recording.",
    "locate": "Find every needle in a 3D brachytherapy volume.",
    "check": "Second-check a clinic's needles, and what a difference does to the dose.",
    "compare": "Measure each needle's slip between two scans.",
    "live": "Track a scanner's, a camera's or a replayed stream as it comes.",
    "review": "Check and correct a result in the browser.",
    "evaluate": "Score a result against labels.",
    "export": "Make a video, a still or plots of a result.",
    "simulate": "Make a labelled clip or volume.",
    "train": "Rebuild the detector, or adapt it to your scanner.",
    "batch": "Track, locate or check in many inputs, on all cores.",
}


def build_app() -> App:
    app = App(
        name="needletrace",
        help="Finds needles in ultrasound. Research software, not a medical device.",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=(), show_default=_shown_default),
        suppress_keyboard_interrupt=False,
        result_action="return_int_as_exit_code_else_zero",
    )
    for order, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"needletrace.cli.{name}:{name}", name=name, help=summary, sort_key=order)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command line and give its exit code."""
    try:
        exit_code = build_app()(arguments, exit_on_error=False, print_error=False) or 0
        sys.stdout.flush()
        return exit_code
    except CycloptsError as error:
        return _complain(f"{error} Add --help to see the options.", EXIT_BAD_INPUT)
    except BrokenPipeError:  # Whoever was reading, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_PIPE_CLOSED
    except (InputError, OSError) as error:
        return _complain(plain_message(error), EXIT_BAD_INPUT)
    except KeyboardInterrupt:
        return _complain("Interrupted.", EXIT_INTERRUPTED)


def main() -> None:
    _tune_interpreter()
    # A polite kill unwinds like Ctrl-C, so that unfinished files are cleared away.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A file's name may hold what the terminal's encoding does not.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))


def _shown_default(value: object) -> str | None:
    """That a switch is off, or a list empty, goes without saying."""
    return None if value is False or value in (None, ()) else str(value)


def _tune_interpreter() -> None:
    """Settings for the whole process, which the library must leave to its caller."""
    # Our own threads fill the cores. Those of OpenCV and OpenBLAS would only spin beside them.
    for name in ("OPENCV_FOR_THREADS_NUM", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    # By default, a thread that is back from a network waits 5 ms for its turn.
    sys.setswitchinterval(2e-4)
    # Imports make many objects and little garbage, and none is worth seeking on the way out.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def _complain(message: str, exit_code: int) -> int:
    print(f"needletrace: {message}", file=sys.stderr)
    return exit_code
