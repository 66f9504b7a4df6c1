"""The training loop, for one process or for several under `accelerate launch`."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

import torch
from accelerate import PartialState
from accelerate.utils import reduce
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

from daft_agent.adapters.runtimes.token_tree import TokenTree
from daft_agent.adapters.runtimes.torch_model import best_device, load_model
from daft_agent.atomic import replace_file
from daft_agent.finetune.lessons import Lesson
from daft_agent.finetune.objective import terms

_RANK = 8
_MODULES = ["q_proj", "v_proj", "o_proj", "up_proj", "down_proj"]
_FROZEN_SHARE = 1 / 3
_WARM_UP_STEPS = 4
_CHECKPOINT_SECONDS = 20
# Prompt and reply tokens of one step. On a CPU, small steps learn more in the same time.
_CPU_STEP, _GPU_STEP = (520, 150), (4096, 1536)


@dataclass(frozen=True)
class Plan:
    seconds: float
    omega_weight: float
    learning_rate: float
    lessons: int | None = None
    """How many there are, where that is known. The schedule then ends with the last."""


@dataclass
class Progress:
    processes: int = 1
    steps: int = 0
    lessons: int = 0
    tokens: int = 0
    seconds: float = 0.0
    loss: float = 0.0
    """For each reply token, over the last steps."""

    def share(self, plan: Plan) -> float:
        return min(max(self.seconds / plan.seconds, self.lessons / (plan.lessons or 1e18)), 1.0)


class Trainer:
    def __init__(self, base: Path, parent: Path | None = None) -> None:
        """Train a new LoRA on the model in `base`, or go on from the one in `parent`."""
        self.group = PartialState(cpu=best_device().type == "cpu")
        torch.manual_seed(0)
        self.model = _with_lora(base, parent)
        self._weights = {n: p for n, p in self.model.named_parameters() if p.requires_grad}
        self._place()
        self._optimizer = torch.optim.AdamW(
            self._weights.values(), betas=(0.9, 0.98), weight_decay=0.0
        )
        self.progress = Progress()

    def _place(self) -> None:
        """With FSDP the frozen layers are spread over the processes; each has the whole LoRA."""
        device, processes = self.group.device, self.group.num_processes
        if processes > 1 and os.environ.get("ACCELERATE_USE_FSDP", "").lower() == "true":
            mesh = init_device_mesh(device.type, (processes,))
            for layer in self.model.get_decoder().layers:
                whole = {
                    p for p in layer.parameters() if p.requires_grad or p.dtype != torch.bfloat16
                }
                fully_shard(layer, mesh=mesh, ignored_params=whole, reshard_after_forward=True)
        self.model.to(device)

    def run(
        self,
        lessons: Iterable[Lesson],
        plan: Plan,
        checkpoint: Path,
        after_step: Callable[[Progress], None] = lambda _: None,
    ) -> None:
        """Train until the time or the lessons run out. Time in `after_step` is not counted."""
        self._resume(checkpoint)
        progress, group = self.progress, self.group
        limits = _CPU_STEP if group.device.type == "cpu" else _GPU_STEP
        batches = _batches(islice(lessons, progress.lessons, None), *limits)
        progress.processes, saved = group.num_processes, progress.seconds
        while progress.share(plan) < 1:
            started = time.monotonic()
            dealt = list(islice(batches, group.num_processes))
            if not dealt:
                break
            self._step(dealt, plan)
            # Every process must stop at the same step, so all go by the same clock.
            progress.seconds += self._mean(time.monotonic() - started)
            if progress.seconds >= saved + _CHECKPOINT_SECONDS:
                self._save(checkpoint)
                saved = progress.seconds
            after_step(progress)
        self._save(checkpoint)

    def _step(self, dealt: list[list[Lesson]], plan: Plan) -> None:
        progress, own = self.progress, dealt[self.group.process_index % len(dealt)]
        warmth = min((progress.steps + 1) / _WARM_UP_STEPS, 1.0)
        decay = min(1.05 - progress.share(plan), 0.7) / 0.7
        self._optimizer.param_groups[0]["lr"] = plan.learning_rate * warmth * decay
        found = terms(self.model, own, with_omega=bool(plan.omega_weight))
        (found.loss(plan.omega_weight) / len(own)).backward()  # type: ignore[no-untyped-call]
        for weight in self._weights.values():
            weight.grad = reduce(weight.grad, "mean")
        if torch.nn.utils.clip_grad_norm_(self._weights.values(), 1.0).isfinite():
            self._optimizer.step()
        self._optimizer.zero_grad()
        loss = self._mean(found.surprise.item() / sum(len(lesson.reply) for lesson in own))
        progress.steps += 1
        progress.loss += (loss - progress.loss) / min(progress.steps, 8)
        for lesson in (lesson for batch in dealt for lesson in batch):
            progress.lessons += 1
            progress.tokens += len(lesson.prompt) + len(lesson.reply)

    def _mean(self, value: float) -> float:
        tensor = torch.tensor(value, device=self.group.device)
        return float(reduce(tensor, "mean"))

    def _save(self, checkpoint: Path) -> None:
        if self.group.is_main_process:
            tensors = {name: weight.detach() for name, weight in self._weights.items()}
            for name, weight in self._weights.items():
                state = self._optimizer.state[weight]
                tensors |= {f"{name}/{key}": value for key, value in state.items()}
            replace_file(checkpoint, save(tensors, {"progress": json.dumps(asdict(self.progress))}))

    def _resume(self, checkpoint: Path) -> None:
        try:
            with safe_open(checkpoint, "pt") as stored:
                tensors = {name: stored.get_tensor(name).clone() for name in stored.keys()}  # noqa: SIM118
                progress = Progress(**json.loads(stored.metadata()["progress"]))
        except (FileNotFoundError, SafetensorError):
            return
        state = self._optimizer.state_dict()
        for index, (name, weight) in enumerate(self._weights.items()):
            weight.data.copy_(tensors[name])
            own = {
                key.rpartition("/")[2]: each
                for key, each in tensors.items()
                if key.startswith(f"{name}/")
            }
            state["state"] |= {index: own} if own else {}
        self._optimizer.load_state_dict(state)
        self.progress = progress


def _with_lora(base: Path, parent: Path | None) -> PeftModel:
    model = load_model(base, torch.device("cpu"))
    if parent:
        return PeftModel.from_pretrained(model, parent, is_trainable=True, torch_device="cpu")
    layers = model.config.num_hidden_layers
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=_RANK,
        lora_alpha=2 * _RANK,
        target_modules=_MODULES,
        layers_to_transform=list(range(int(layers * _FROZEN_SHARE), layers)),
    )
    tuned = get_peft_model(model, config)
    assert isinstance(tuned, PeftModel)
    return tuned


def _batches(
    lessons: Iterable[Lesson], prompt_tokens: int, reply_tokens: int
) -> Iterator[list[Lesson]]:
    """Neighbours together, up to the limits. A lesson that is over them is a batch by itself."""
    batch: list[Lesson] = []
    prompts = TokenTree()
    for lesson in lessons:
        prompts.add(lesson.prompt)
        replies = sum(len(each.reply) for each in (*batch, lesson))
        if batch and (len(prompts) > prompt_tokens or replies > reply_tokens):
            yield batch
            batch, prompts = [], TokenTree()
            prompts.add(lesson.prompt)
        batch.append(lesson)
    if batch:
        yield batch
