"""Triples trained per hour: our trainer, against plain transformers and peft on whole files.

The plain way is a rank-8 LoRA on every layer, in bfloat16, with the whole files in the prompt, the
diff as the reply, and no cut. It is so slow that it is timed on the first `--tokens`
tokens of one triple, and scaled by the number of tokens. That favours it: attention grows faster.
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from daft_agent.adapters.runtimes.torch_tokenizer import HubTokenizer
from daft_agent.adapters.runtimes.weights import find_folder
from daft_agent.diff import to_text
from daft_agent.finetune.lessons import Lesson, Teacher
from daft_agent.finetune.shards import read_shards, shard_files
from daft_agent.finetune.trainer import Plan, Trainer


def plain_seconds_per_token(folder: Path, tokens: list[int]) -> float:
    base = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16)
    model = get_peft_model(base, LoraConfig(task_type="CAUSAL_LM", r=8))
    optimizer = torch.optim.AdamW(each for each in model.parameters() if each.requires_grad)
    for batch in (torch.tensor([tokens[:4]]), torch.tensor([tokens])):  # the first warms up
        started = time.monotonic()
        model(batch, labels=batch).loss.backward()
        optimizer.step()
    return (time.monotonic() - started) / len(tokens)


def whole_text(lesson: Lesson) -> str:
    """Only the files that our lesson edits, so that both sides learn the same edit."""
    paths = (lesson.draft.excerpts[label].path for label in lesson.edit)
    changes = {each.path: str(each) for each in lesson.triple.patch.files}
    parts = (to_text(lesson.triple.before[path].data) + changes[path] for path in paths)
    return lesson.triple.instruction + "".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shards", type=Path, help="from `daft-agent triples export`")
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--triples", type=int, default=16)
    parser.add_argument("--tokens", type=int, default=256)
    args = parser.parse_args()
    _, folder = find_folder(args.model, print)
    tokenizer, trainer = HubTokenizer(folder), Trainer(folder)
    triples = read_shards(shard_files(args.shards), Counter())
    started = time.monotonic()
    lessons = list(islice(Teacher(tokenizer).lessons(triples), args.triples))
    with tempfile.TemporaryDirectory() as name:
        trainer.run(lessons, Plan(1e9, 0.1, 1e-4), Path(name, "checkpoint"))
    ours = (time.monotonic() - started) / len(lessons)
    texts = [tokenizer.encode(whole_text(lesson)) for lesson in lessons]
    per_token = plain_seconds_per_token(folder, max(texts, key=len)[: args.tokens])
    whole = sum(map(len, texts)) / len(texts)
    result = {
        "our_tokens_per_triple": round(trainer.progress.tokens / len(lessons)),
        "our_triples_per_hour": round(3600 / ours),
        "plain_tokens_per_triple": round(whole),
        "plain_tokens_per_second": round(1 / per_token, 1),
        "plain_triples_per_hour": round(3600 / (per_token * whole), 1),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
