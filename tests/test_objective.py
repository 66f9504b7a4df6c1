"""The objective, the trainer and the export, on the smallest real model and a random Qwen2."""

from contextlib import closing

import numpy as np
import pytest
import torch
from conftest import SAMPLE
from peft import PeftModel
from test_lessons import triple_of
from transformers import AutoModelForCausalLM

from daft_agent.adapters.runtimes.convert import convert
from daft_agent.adapters.runtimes.llama import LlamaRuntime
from daft_agent.adapters.runtimes.torch_runtime import TransformersRuntime
from daft_agent.adapters.runtimes.torch_tokenizer import HubTokenizer
from daft_agent.finetune.export import export
from daft_agent.finetune.gate import mark
from daft_agent.finetune.lessons import Teacher
from daft_agent.finetune.objective import terms
from daft_agent.finetune.trainer import Plan, Trainer
from daft_agent.loras import Card, Lora
from daft_agent.propose.writer import Writer
from daft_agent.runtime import Query


def lessons_for(folder, objective="daft"):
    """The second and third show the first one's file as a distractor."""
    triples = [
        triple_of({path: f"limit = {n}\n"}, {path: f"limit = {n + 1}\n"})
        for n, path in enumerate(["z.py", "a.py", "b.py"])
    ]
    return list(Teacher(HubTokenizer(folder), objective, distracted=1.0).lessons(triples))


def test_the_loss_is_on_the_diff_alone_as_transformers_computes_it(llama_folder):
    lessons = lessons_for(llama_folder)
    plain = AutoModelForCausalLM.from_pretrained(llama_folder, dtype=torch.float32)
    expected = sum(
        len(each.reply)
        * plain(
            torch.tensor([each.prompt + each.reply]),
            labels=torch.tensor([[-100] * len(each.prompt) + each.reply]),
        ).loss.item()
        for each in lessons
    )
    assert terms(Trainer(llama_folder).model, lessons).surprise.item() == pytest.approx(
        expected, rel=0.02
    )


def test_omega_changes_the_gradient_and_keeps_other_files_shut(llama_folder, tmp_path):
    lessons, gradients, strays = lessons_for(llama_folder)[1:], [], []
    for weight in (0.0, 30.0):
        trainer = Trainer(llama_folder)
        for step in range(1, 9):
            if step == 6:  # by now the model knows how to open a file
                trained = [each for each in trainer.model.parameters() if each.requires_grad]
                found = torch.autograd.grad(terms(trainer.model, lessons).loss(weight), trained)
                gradients.append(torch.cat([each.flatten() for each in found]))
            plan = Plan(1e9, weight * (step >= 6), 2e-3)
            trainer.run(lessons * step, plan, tmp_path / f"{weight}")
        strays.append(terms(trainer.model, lessons).omega.item())
    assert (gradients[0] - gradients[1]).norm() > 0.1 * gradients[0].norm()
    assert 0 < strays[1] < strays[0] / 2


def test_a_stopped_run_ends_with_the_same_weights(qwen_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("daft_agent.finetune.trainer._CHECKPOINT_SECONDS", 0)
    lessons = lessons_for(qwen_folder) * 8
    plan, whole, resumed = (
        Plan(1e9, 0.1, 1e-2, len(lessons)),
        Trainer(qwen_folder),
        Trainer(qwen_folder),
    )
    whole.run(lessons, plan, tmp_path / "whole")
    with pytest.raises(ZeroDivisionError):
        Trainer(qwen_folder).run(lessons, plan, tmp_path / "cut", lambda now: 1 / (now.steps - 2))
    steps = []
    resumed.run(lessons, plan, tmp_path / "cut", lambda now: steps.append(now.steps))
    assert steps == list(range(3, whole.progress.steps + 1))
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict())


@pytest.mark.parametrize("architecture", ["llama_folder", "qwen_folder"])
def test_the_exported_lora_gives_the_same_logits_everywhere(request, architecture, tmp_path):
    folder = request.getfixturevalue(architecture)
    model = Trainer(folder).model
    for name, weight in model.named_parameters():
        weight.data += 0.04 * torch.randn_like(weight) * ("lora_B" in name)
    export(model, folder, Card("base", "daft"), tmp_path / "lora")
    convert(folder, tmp_path / "base.gguf")
    lesson = lessons_for(folder)[1]
    trained = terms(model, [lesson]).surprise.item()
    plain = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokens = HubTokenizer(folder).encode(SAMPLE)
    untuned = plain(torch.tensor([tokens])).logits[0].log_softmax(-1).detach().numpy()
    tuned = PeftModel.from_pretrained(plain, tmp_path / "lora")
    expected = tuned(torch.tensor([tokens])).logits[0].log_softmax(-1).detach().numpy()
    assert np.abs(expected - untuned).mean() > 0.15
    for runtime in (LlamaRuntime(tmp_path / "base.gguf"), TransformersRuntime("base", folder)):
        with closing(runtime):
            query = Query(tokens, len(tokens))
            assert (
                np.abs(runtime.branch_tuned([query], tmp_path / "lora")[0] - expected).mean() < 0.05
            )
            assert np.abs(runtime.read(query) - untuned).mean() < 0.05
            if architecture == "llama_folder":  # the random model has no chat tokens
                served = mark(runtime, Lora.open(tmp_path / "lora"), lesson).loss
                assert served == pytest.approx(trained, rel=0.03)


@pytest.mark.parametrize("objective", ["diff", "file"])
def test_the_writer_gives_back_what_was_learned(llama_folder, small_model, tmp_path, objective):
    lessons, trainer = lessons_for(llama_folder, objective)[1:2], Trainer(llama_folder)
    for step in range(8):
        trainer.run(lessons * (step + 1), Plan(600, 0.0, 4e-3), tmp_path / "checkpoint")
    export(trainer.model, llama_folder, Card("base", objective), tmp_path / "lora")
    with closing(LlamaRuntime(small_model)) as runtime:
        writer = Writer(runtime, lessons[0].prompt, lessons[0].draft, tmp_path / "lora")
        score, edit = max(filter(None, writer.write(3)), key=lambda each: each[0])
        assert edit == lessons[0].edit
        assert writer.likelihood(edit) == pytest.approx(score)
        assert writer.likelihood({"a.py": "limit = 77"}) < score
