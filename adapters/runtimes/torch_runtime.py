"""transformers in this process: unquantised, and on CUDA or MPS where there is one."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from peft import PeftModel

from daft_agent.adapters.runtimes.token_tree import TokenTree
from daft_agent.adapters.runtimes.torch_model import best_device, load_model
from daft_agent.adapters.runtimes.torch_tokenizer import HubTokenizer
from daft_agent.runtime import Query

_WINDOW = 3072


class TransformersRuntime(HubTokenizer):
    width = 16

    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(folder)
        self.name = name
        self._model = load_model(folder, best_device())
        self.window = min(_WINDOW, self._model.config.max_position_embeddings)
        self._tuned: PeftModel | None = None
        self._loaded: Path | None = None
        self._applied: Path | None = None
        self._tree = TokenTree()
        self._trunk: list[int] = []

    def close(self) -> None:
        del self._model, self._tuned, self._tree

    def read(self, query: Query) -> NDArray[np.float32]:
        self._apply(None)
        self._trunk = []
        (rows,), self._trunk = self._answer([query])
        return rows

    def branch(self, queries: Sequence[Query]) -> list[NDArray[np.float32]]:
        self._apply(None)
        return self._answer(queries)[0]

    def branch_tuned(self, queries: Sequence[Query], lora: Path) -> list[NDArray[np.float32]]:
        self._apply(lora)
        return self._answer(queries)[0]

    def _apply(self, lora: Path | None) -> None:
        if lora != self._applied:
            self._keep([])
            self._applied = lora
        if lora and lora != self._loaded:
            if self._tuned:
                self._tuned.unload()
                vars(self._model).pop("peft_config", None)
            self._tuned, self._loaded = PeftModel.from_pretrained(self._model, lora), lora

    def _keep(self, paths: list[list[int]]) -> list[list[int]]:
        numbers = self._tree.keep({*self._trunk, *(cell for path in paths for cell in path)})
        self._trunk = [numbers[cell] for cell in self._trunk]
        return [[numbers[cell] for cell in path] for path in paths]

    def _answer(self, queries: Sequence[Query]) -> tuple[list[NDArray[np.float32]], list[int]]:
        """The rows for each query, and the cells of the last."""
        paths = self._keep([self._tree.add(query.tokens, unfed=query.scored) for query in queries])
        scored = [
            path[len(path) - query.scored :] for path, query in zip(paths, queries, strict=True)
        ]
        untuned = self._tuned.disable_adapter() if self._tuned and not self._applied else None
        with torch.no_grad(), untuned or nullcontext():
            rows = self._tree.feed(self._model, [cell for cells in scored for cell in cells])
        return [part.numpy() for part in torch.split(rows.cpu(), list(map(len, scored)))], paths[-1]
