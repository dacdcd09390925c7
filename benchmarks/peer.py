"""LanceDB's hybrid search, with Lorebook's model run by fastembed. As a script: one search of a table."""

import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

import lancedb
import numpy as np
import pyarrow
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType

MODEL = "Xenova/all-MiniLM-L6-v2"


@cache
def embedder(file: str = "onnx/model_quantized.onnx") -> TextEmbedding:
    name = f"{MODEL}/{file}"
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=MODEL), dim=384, model_file=file)
    return TextEmbedding(name, cache_dir=str(Path(os.environ["LOREBOOK_CACHE"], "peer", Path(file).stem)))


def text_of(row: dict[str, Any]) -> str:
    return f"{row.get('title') or ''}\n{row['text']}".strip()


def open_table(folder: Path) -> Any:
    return lancedb.connect(folder).open_table("rows")


def make_table(folder: Path, rows: list[dict[str, Any]], vectors: Any = None, *, hnsw: bool = False) -> Any:
    """Made once. Without `vectors`, the rows are embedded one at a time, as Lorebook embeds them."""
    from lancedb.index import FTS, HnswSq

    if not (folder / "ready").exists():
        texts = [text_of(row) for row in rows]
        vectors = list(embedder().embed(texts, batch_size=1)) if vectors is None else vectors
        matrix = np.asarray(vectors, np.float32)
        column = pyarrow.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
        data = pyarrow.table({"id": [row["_id"] for row in rows], "text": texts, "vector": column})
        table = lancedb.connect(folder).create_table("rows", data, mode="overwrite")
        table.create_index("text", config=FTS())
        if hnsw:
            table.create_index("vector", config=HnswSq())
        (folder / "ready").touch()
    return open_table(folder)


def search(table: Any, text: str, limit: int = 10) -> list[str]:
    vector = next(iter(embedder().query_embed(text)))
    query = table.search(query_type="hybrid").vector(vector).text(text).select(["id", "text"]).limit(limit)
    return [row["id"] for row in query.to_list()]


if __name__ == "__main__":
    print(search(open_table(Path(sys.argv[1])), sys.argv[2]))
