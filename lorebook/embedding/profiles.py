"""What is known about each model: the prefixes it was trained with, what it gives, and what its scores mean."""

import math
from dataclasses import dataclass, replace

from lorebook.embedding import DEFAULT_MODEL


@dataclass(frozen=True)
class Calibration:
    """Levels on one model's own scale. The defaults suit a model that was never measured: they decide nothing.

    Up to `likely` they are levels of a hit's confidence, which only a model with token vectors gives.
    """

    floor: float = 0.0
    """A hit under this is left out, unless it holds a word of the query."""
    weak: float = 0.0
    """A hit under this is marked, in an index of ten entries."""
    weak_growth: float = 0.0
    """What `weak` gains each time that the index grows tenfold."""
    weak_ceiling: float = 0.0
    """Where `weak` stops growing."""
    margins: tuple[float, ...] = (0.0,)
    """How far under `weak` the best hit may lie before there are no hits, for queries of one, two and more terms."""
    sure: float = math.inf
    """From here, a context believes a weak best hit."""
    likely: float = math.inf
    """From here, a context still shows a weak best hit, with its near equals only."""
    same_meaning: float = math.inf
    """The cosine from which two memories look alike."""
    close_subject: float = math.inf
    """The cosine from which two memories are on one subject."""
    same_subject: float = math.inf
    """The cosine from which they are, if both also answer one question."""
    near_subject: float = math.inf
    """The cosine from which they may be, if little else is as close to either."""


@dataclass(frozen=True)
class PinnedFile:
    path: str
    sha256: str


@dataclass(frozen=True)
class Release:
    """The exact files of a BERT-like model, at one commit of its repository on the model hub."""

    commit: str
    tokenizer: PinnedFile
    weights: PinnedFile
    space: str
    """Names the vectors that these files give. Other files need another name."""


@dataclass(frozen=True)
class Profile:
    name: str = ""
    query_prefix: str = ""
    passage_prefix: str = ""
    calibration: Calibration = Calibration()
    release: Release | None = None
    """Without one, fastembed fetches and runs the model."""
    latin_only: bool = False
    """It was trained on English, so its vectors say nothing about text in another script."""

    @property
    def token_vectors(self) -> bool:
        """Whether the model gives a vector for each token. fastembed does not hand them out."""
        return self.release is not None

    @property
    def space(self) -> str:
        """Names the stored vectors. Vectors under different names never mix."""
        return f"{self.release.space if self.release else self.name} {self.passage_prefix}".strip()

    def prefixed(self, text: str, *, query: bool) -> str:
        return (self.query_prefix if query else self.passage_prefix) + text


_MINILM = Calibration(
    floor=0.17,
    weak=0.27,
    weak_growth=0.05,
    weak_ceiling=0.4,
    margins=(0.16, 0.11, 0.09),  # Right answers to short queries score low.
    sure=0.3,
    likely=0.2,
    same_meaning=0.75,  # Rewordings of one fact lie just above this, and its neighbours below.
    close_subject=0.63,
    same_subject=0.3,
    near_subject=0.24,
)
DEFAULT_RELEASE = Release(
    commit="751bff37182d3f1213fa05d7196b954e230abad9",
    tokenizer=PinnedFile("tokenizer.json", "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    weights=PinnedFile("onnx/model_quantized.onnx", "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"),
    space="all-MiniLM-L6-v2-quantized-2",
)
_REPRESENT = Profile(query_prefix="Represent this sentence for searching relevant passages: ", latin_only=True)
_WEB_SEARCH = "Instruct: Given a web search query, retrieve relevant passages that answer the query"

# Each key is the start of the names of a family of models. The first that fits a name wins.
_FAMILIES = {
    "sentence-transformers/all-MiniLM-L6-v2": Profile(
        calibration=Calibration(same_meaning=_MINILM.same_meaning), latin_only=True
    ),
    "BAAI/bge-small-zh": Profile(query_prefix="为这个句子生成表示以用于检索相关文章："),
    "BAAI/bge-small-en": _REPRESENT,
    "BAAI/bge-base-en": _REPRESENT,
    "BAAI/bge-large-en": _REPRESENT,
    "mixedbread-ai/mxbai-embed-large": _REPRESENT,
    "snowflake/snowflake-arctic-embed-": _REPRESENT,
    "nomic-ai/nomic-embed-text": Profile(query_prefix="search_query: ", passage_prefix="search_document: "),
    "intfloat/multilingual-e5": Profile(query_prefix="query: ", passage_prefix="passage: "),
    "google/embeddinggemma": Profile(
        query_prefix="task: search result | query: ", passage_prefix="title: none | text: "
    ),
    "Qdrant/stella-en": Profile(query_prefix=f"{_WEB_SEARCH}.\nQuery: "),
    "Qwen/Qwen3-Embedding": Profile(query_prefix=f"{_WEB_SEARCH}\nQuery:"),
    "papr-ai/papr-embed-code": Profile(query_prefix=f"{_WEB_SEARCH}\nQuery:"),
}


def profile_of(name: str) -> Profile:
    """Letter case does not count in a model's name. A model of no known family gets no prefixes and no calibration."""
    if name.lower() == DEFAULT_MODEL.lower():
        return Profile(DEFAULT_MODEL, calibration=_MINILM, release=DEFAULT_RELEASE, latin_only=True)
    family = next((found for start, found in _FAMILIES.items() if name.lower().startswith(start.lower())), Profile())
    return replace(family, name=name)
