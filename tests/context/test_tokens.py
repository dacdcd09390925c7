"""The estimate against real tokenizers."""

import base64
import json
import random
import string
import uuid
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lorebook
from lorebook.context.tokens import estimate_tokens
from lorebook.evals.dataset import FIXTURES
from scripts.token_pieces import MODELS, counter


def samples():
    rng = random.Random(1)
    rows = [
        json.loads(line) for path in FIXTURES.glob("*/corpus.jsonl") for line in path.read_text("utf-8").splitlines()
    ]
    code = (Path(lorebook.__file__).parent / "store" / "evidence.py").read_text("utf-8")

    def drawn(alphabet):
        return ["".join(rng.choices(alphabet, k=80)) for _ in range(50)]

    return {
        "prose": [f"{row['title']}: {row['text']}" for row in rows],
        "code": [code[at : at + 300] for at in range(0, len(code), 300)],
        "ids": [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(100)],
        "hashes": [rng.randbytes(32).hex() for _ in range(50)] + [base64.b64encode(rng.randbytes(45)).decode()],
        "noise": drawn(string.printable) + drawn(string.ascii_letters) + drawn(string.ascii_lowercase + "  "),
        "emoji": [*drawn([*map(chr, range(0x1F300, 0x1F650)), " "]), "Ship it 🚀 👩‍👩‍👧‍👦 🇯🇵 ✅"],
        "cjk": [
            "我们选择了这个数据库作为主存储，因为它支持跨表事务。",
            "注文の合計は整数で保存し、浮動小数点は使わない。",
            "결제 요청은 항상 멱등성 키를 포함해야 합니다.",
            *drawn([*map(chr, range(0x4E00, 0x9FFF)), " "]),
        ],
        "other languages": [
            "Die Rückerstattungsbestätigung wird erst nach Zahlungseingang verschickt.",
            "Возврат средств возможен только после подтверждения платежа.",
            "Hoàn tiền chỉ được thực hiện sau khi thanh toán.",
        ],
    }


SAMPLES = samples()


@pytest.fixture(scope="module")
def counters():
    return {model: counter(model) for model in MODELS}


@pytest.mark.parametrize("kind", SAMPLES)
def test_never_falls_short(counters, kind):
    short = [
        (m, text) for text in SAMPLES[kind] for m, count in counters.items() if estimate_tokens(text) < count(text)
    ]
    assert short == []


@pytest.mark.parametrize(("kind", "most"), [("prose", 1.2), ("code", 1.3), ("ids", 1.1), ("cjk", 1.15)])
def test_wastes_little(counters, kind, most):
    real = sum(max(count(text) for count in counters.values()) for text in SAMPLES[kind])
    assert sum(map(estimate_tokens, SAMPLES[kind])) <= most * real


@given(st.lists(st.text(max_size=40) | st.just(" responsibilities" * 9), max_size=8))
def test_a_text_costs_no_more_than_its_lines(lines):
    lines = [f"{line}\n" for line in lines]
    assert estimate_tokens("".join(lines)) <= sum(map(estimate_tokens, lines))
