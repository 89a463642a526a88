import logging
from typing import Any

import click

from ..offline import settings
from ..offline.settings import TrainSettings
from ..shared.files import refuse_overlap
from . import options, results
from .record_options import record_options

log = logging.getLogger(__name__)


def _setting(flag: str, meaning: str, **details: Any) -> Any:
    default = getattr(TrainSettings, flag.removeprefix("--").replace("-", "_"))
    return click.option(flag, default=default, show_default=True, help=meaning, **details)


@click.command()
@click.argument("records", nargs=-1, required=True, metavar="RECORDS...")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The .fsm file to write.")
@_setting("--search", "How features are chosen.", type=click.Choice(settings.SEARCH_NAMES))
@_setting("--learner", "The kind of model.", type=click.Choice(settings.LEARNER_NAMES))
@click.option(
    "--max-features",
    type=int,
    metavar="K",
    help=f"Choose at most so many.  [default: {settings.USUAL_MAX_FEATURES}]",
)
@_setting("--folds", "Folds for the search and the threshold.", metavar="N")
@_setting("--seed", "The same seed and records give the same model.", metavar="N")
@_setting(
    "--max-fpr", "Raise the threshold to flag at most this share of benign rows.", metavar="R"
)
@click.option(
    "--allow-shortcuts",
    is_flag=True,
    help="Let in the destination port and TCP stack fingerprints.",
)
@_setting("--split", "How held-out rows are picked.", type=click.Choice(settings.SPLIT_NAMES))
@_setting("--max-rows", "Sample a larger input down to this.", metavar="N")
@record_options
@options.timeouts
@results.report
@options.as_json
def train(
    records: tuple[str, ...], output: str, report: str | None, as_json: bool, **chosen: Any
) -> None:
    """Choose a few features of labelled records, and freeze a model.

    RECORDS are CSV, Parquet or ARFF files (gzip, zstd and zip too), or folders of them. The scores
    come from held-out rows. The model is then fitted again on all rows.

    \b
    Example:
      flowsieve train CICIDS2017/ -o model.fsm --report model.html
    """
    wanted = TrainSettings(**chosen)
    results.require_writable(output, report)
    from ..offline import training

    opened = training.open_for_training(records, wanted)
    refuse_overlap(opened.files, [output, report])
    with results.staged_progress() as progress:
        result = training.train_on(opened, wanted, progress)
    training.save_bundle(result.bundle, output)
    results.show(result, as_json, report)
    log.info("Wrote %s (model %s), fitted again on all rows.", output, result.bundle.model_id)
