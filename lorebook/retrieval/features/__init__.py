"""Features: named measurements of each candidate. The ranker weighs them, and `--explain` shows what each added.

A feature's name up to its first dot is the part of the score that it belongs to: `time.period` shows as `time`.
"""

from lorebook.retrieval.features import common, repository
from lorebook.retrieval.meaning import Column
from lorebook.retrieval.pool import Pool


def measure(pool: Pool) -> dict[str, Column]:
    """A function yields features, and is listed with the stage that switches it off, if any."""
    features: dict[str, Column] = {}
    for stage, function in (*common.FEATURES, *(repository.FEATURES if repository.applies(pool) else ())):
        if pool.inquiry.uses(stage):
            features.update(function(pool))
    return features
