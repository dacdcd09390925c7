"""Rebuild lorebook/context/pieces.json from the tokenizers that the token estimate covers."""

import json
import string
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from lorebook.context.sections import IN_ORDER
from lorebook.context.tokens import PIECE, PIECES_FILE

MODELS = {
    "openai-community/gpt2": "MIT",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "Apache-2.0",
    "Xenova/all-MiniLM-L6-v2": "Apache-2.0",
}


def counter(model: str) -> Callable[[str], int]:
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json")).compile()
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=None).ids)


def main() -> None:
    counters = [counter(model) for model in MODELS]
    gpt2 = json.loads(Path(hf_hub_download(next(iter(MODELS)), "tokenizer.json")).read_text("utf-8"))
    words = {token.replace("Ġ", " ") for token in gpt2["model"]["vocab"]}
    words = {word for word in words if word.isascii() and PIECE.fullmatch(word) and "|" not in word}
    characters = {chr(point) for point in range(0xA1, 0xD800) if chr(point).isprintable()}
    spaced = {f" {character}" for character in (*characters, *string.punctuation.replace("|", ""))}
    headings = {f" {word}" for section in IN_ORDER for word in section.heading.split()} | {"lorebook"}
    by_cost: dict[int, list[str]] = defaultdict(list)
    for piece in sorted(words | characters | spaced | headings):
        cost = max(count(piece) for count in counters)
        if 0 < cost < len(piece.encode()) and (cost <= 2 or piece in headings):
            by_cost[cost].append(piece)
    pieces = {cost: "|".join(found) for cost, found in sorted(by_cost.items())}
    data = {"derived from the vocabularies of": MODELS, "pieces": pieces}
    PIECES_FILE.write_text(json.dumps(data, ensure_ascii=False, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
