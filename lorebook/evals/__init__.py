"""Relevance evaluation of the shipped pipeline."""

from lorebook.evals.results import Evaluation
from lorebook.evals.runner import Setup, evaluate

__all__ = ["Evaluation", "Setup", "evaluate"]
