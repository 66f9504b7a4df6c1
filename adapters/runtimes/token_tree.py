"""Run many token sequences through a transformers model as one, with no padding.

Sequences that start alike share those cells, and each cell attends to its ancestors only.
"""

from collections.abc import Sequence

import torch
from transformers import DynamicCache, DynamicLayer

ROOT = -1


class TokenTree:
    def __init__(self) -> None:
        self._tokens: list[int] = []
        self._parents: list[int] = []
        self._children: dict[tuple[int, int], int] = {}
        self._fed = 0
        self._cache = DynamicCache()

    def __len__(self) -> int:
        return len(self._tokens)

    def add(self, tokens: Sequence[int], after: int = ROOT, unfed: int = 0) -> list[int]:
        """The cell of each token. The last `unfed` get cells that the next `feed` will run."""
        cells = []
        for index, token in enumerate(tokens):
            cell = self._children.get((after, token))
            if cell is None or (cell < self._fed and index >= len(tokens) - unfed):
                cell = self._children[after, token] = len(self._tokens)
                self._tokens.append(token)
                self._parents.append(after)
            cells.append(after := cell)
        return cells

    def feed(self, model: torch.nn.Module, scored: Sequence[int]) -> torch.Tensor:
        """Run the new cells, and return the log probabilities that follow each of `scored`."""
        device, first = next(model.parameters()).device, self._fed
        if first == len(self):
            return torch.empty(0, 0)
        sees = torch.eye(len(self), dtype=torch.bool)
        for cell, parent in enumerate(self._parents):
            if parent != ROOT:
                sees[cell] |= sees[parent]
        sees = sees[first:].to(device)
        logits: torch.Tensor = model(
            input_ids=torch.tensor([self._tokens[first:]], device=device),
            position_ids=sees.sum(1)[None] - 1,
            attention_mask=sees[None, None],
            cache=self._cache,
            use_cache=True,
            logits_to_keep=torch.tensor(scored, dtype=torch.long, device=device) - first,
        ).logits
        self._fed = len(self)
        return logits[0].log_softmax(-1)

    def keep(self, cells: set[int]) -> dict[int, int]:
        """Forget all other cells, and return the new number of each. It holds their ancestors."""
        kept = sorted(cells)
        numbers = {ROOT: ROOT} | {cell: number for number, cell in enumerate(kept)}
        fed = [cell for cell in kept if cell < self._fed]
        if len(fed) < self._fed:
            for layer in self._cache.layers:
                assert isinstance(layer, DynamicLayer)
                assert layer.keys is not None and layer.values is not None
                layer.keys, layer.values = layer.keys[:, :, fed], layer.values[:, :, fed]
        self._tokens = [self._tokens[cell] for cell in kept]
        self._parents = [numbers[self._parents[cell]] for cell in kept]
        pairs = zip(self._parents, self._tokens, strict=True)
        self._children = {pair: cell for cell, pair in enumerate(pairs)}
        self._fed = len(fed)
        return numbers
