"""Relevance evaluation of the shipped pipeline."""

from lorebook.evals.books import Setup
from lorebook.evals.results import Evaluation
from lorebook.evals.runner import evaluate

__all__ = ["Evaluation", "Setup", "evaluate"]
