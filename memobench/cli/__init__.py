"""The `memobench` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import errno
import warnings
from typing import Any

import click

from ..display.escaping import print_in_any_encoding
from ..errors import MemobenchError, MemobenchWarning
from ..files.atomic import cannot_write
from ..version import __version__
from .against import against
from .demo import demo
from .evaluate import evaluate
from .gating import baseline, check
from .history import history
from .hot_paths import hot_paths
from .measuring import doctor, retrieval, run
from .reporting import report, template
from .results import choose, compare, explain, show


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        print_in_any_encoding()
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("default", MemobenchWarning)
            warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
            try:
                return super().invoke(ctx)
            except MemobenchError as error:
                raise _BadInput(str(error)) from None
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise
                raise _BadInput(str(cannot_write(error.filename or "the output", error))) from None
            except KeyboardInterrupt:  # click would exit with 1, which here means a failed gate
                ctx.exit(130)


@click.group(
    cls=_Commands,
    commands=[
        *(demo, run, retrieval, evaluate, against, hot_paths),
        *(show, compare, choose, explain, check, baseline, history, report, template, doctor),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="memobench")
def main() -> None:
    """Benchmark memory for AI agents, on speed and quality together.

    Exit status: 0 fine, 1 a gate failed, 2 bad input or usage, 130 interrupted.
    """
