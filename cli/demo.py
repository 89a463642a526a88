import click


@click.command()
@click.option(
    "--keep",
    type=click.Path(file_okay=False),
    metavar="DIR",
    help="Leave the captures, model and alerts in this new or empty folder.",
)
def demo(keep: str | None) -> None:
    """Train on one synthetic capture and find the attacks in another.

    The traffic is only written to files: nothing is sent.

    \b
    Example:
      flowsieve demo --keep demo-files
    """
    from ..demo.tour import run

    run(keep)
