"""llama.cpp in this process, on its batch API. Branches share the trunk's KV cells."""

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path
from threading import Event

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

from daft_agent.adapters.runtimes.weights import name_of
from daft_agent.config import cache_dir
from daft_agent.errors import CancelledError, DaftError
from daft_agent.loras import GGUF_FILE
from daft_agent.runtime import Query
from daft_agent.signals import uninterrupted

_WINDOW = 3072
_WIDTH = 16
# Small enough that Ctrl-C is heard within seconds, large enough to run at full speed.
_BATCH = 128
_TRUNK = 0
_ERROR_LEVEL = 4
_ABORTED = 2
_errors: list[str] = []


@llama.llama_log_callback  # type: ignore[untyped-decorator]
def _keep_errors(level: int, text: bytes, _: ctypes.c_void_p) -> None:
    if level == _ERROR_LEVEL:
        _errors.append(text.decode(errors="replace").strip().partition(": ")[2])


class LlamaRuntime:
    width = _WIDTH

    def __init__(self, path: Path) -> None:
        self.name = name_of(path)
        self._loras: dict[Path, llama.llama_adapter_lora_p] = {}
        self._lora: Path | None = None
        self._held: dict[int, list[int]] = {_TRUNK: []}
        # ctypes would swallow a KeyboardInterrupt raised inside the log callback.
        with uninterrupted():
            self._load(path)
        self._vocab = llama.llama_model_get_vocab(self._model)
        self._vocab_size = llama.llama_vocab_n_tokens(self._vocab)
        self._memory = llama.llama_get_memory(self._context)
        self._batch = llama.llama_batch_init(_BATCH, 0, 1)

    def _load(self, path: Path) -> None:
        _errors.clear()
        llama.llama_log_set(_keep_errors, ctypes.c_void_p(0))
        llama.llama_backend_init()
        loading = llama.llama_model_default_params()
        loading.n_gpu_layers = -1 if llama.llama_supports_gpu_offload() else 0
        # The CPU backend repacks the weights; mapped, they would be in memory twice.
        loading.load_mode = llama.LLAMA_LOAD_MODE_NONE
        model = llama.llama_model_load_from_file(os.fsencode(path), loading)
        if not model:
            advice = "; delete it, and it is made again" * path.is_relative_to(cache_dir())
            cause = next(iter(_errors), "unreadable")
            raise DaftError(f"{path} is not a usable GGUF model: {cause}{advice}")
        self._model = model
        self.window = min(_WINDOW, llama.llama_model_n_ctx_train(model))
        params = llama.llama_context_default_params()
        params.n_ctx = self.window
        params.n_batch = params.n_ubatch = _BATCH
        params.n_seq_max = 1 + 2 * _WIDTH
        params.kv_unified = True
        params.n_threads = params.n_threads_batch = _threads()
        if not loading.n_gpu_layers:
            params.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
        context = llama.llama_init_from_model(model, params)
        if not context:
            llama.llama_model_free(model)
            raise DaftError(f"cannot start {path}: {next(iter(_errors), 'not enough memory')}")
        self._context = context

    def close(self) -> None:
        with uninterrupted():
            llama.llama_batch_free(self._batch)
            llama.llama_free(self._context)
            llama.llama_model_free(self._model)

    def stop_on(self, stop: Event) -> None:
        self._is_stopped = llama.ggml_abort_callback(lambda _: stop.is_set())
        llama.llama_set_abort_callback(self._context, self._is_stopped, ctypes.c_void_p(0))

    def encode(self, text: str) -> list[int]:
        return self._tokenize(text.encode(errors="replace"), control=False)

    def _tokenize(self, data: bytes, control: bool, first: bool = False) -> list[int]:
        tokens = (llama.llama_token * (len(data) + 2))()
        count = llama.llama_tokenize(
            self._vocab, data, len(data), tokens, len(tokens), first, control
        )
        return list(tokens[:count])

    def piece(self, token: int) -> bytes:
        buffer = ctypes.create_string_buffer(512)
        size = llama.llama_token_to_piece(self._vocab, token, buffer, len(buffer), 0, False)
        return buffer.raw[: max(size, 0)]

    def chat_frame(self, system: str) -> tuple[list[int], list[int]]:
        slot = b"USER-TEXT"
        message = llama.llama_chat_message
        messages = (message * 2)(message(b"system", system.encode()), message(b"user", slot))
        buffer = ctypes.create_string_buffer(4096)
        for template in (llama.llama_model_chat_template(self._model, None), b"chatml"):
            size = llama.llama_chat_apply_template(template, messages, 2, True, buffer, len(buffer))
            if size > 0:
                break
        before, _, after = buffer.raw[:size].partition(slot)
        return self._tokenize(before, control=True, first=True), self._tokenize(after, control=True)

    def read(self, query: Query) -> NDArray[np.float32]:
        self._apply(None)
        self._forget_branches()
        kept = self._reusable(query, _TRUNK)
        llama.llama_memory_seq_rm(self._memory, _TRUNK, kept, -1)
        del self._held[_TRUNK][kept:]
        return self._decode({_TRUNK: query})[0]

    def branch(self, queries: Sequence[Query]) -> list[NDArray[np.float32]]:
        self._apply(None)
        return self._branch(queries)

    def branch_tuned(self, queries: Sequence[Query], lora: Path) -> list[NDArray[np.float32]]:
        self._apply(lora)
        return self._branch(queries)

    def _apply(self, lora: Path | None) -> None:
        if lora == self._lora:
            return
        self._forget_branches()
        with uninterrupted():
            if lora and lora not in self._loras:
                _errors.clear()
                loaded = llama.llama_adapter_lora_init(self._model, os.fsencode(lora / GGUF_FILE))
                if not loaded:
                    cause = next(iter(_errors), "unreadable")
                    raise DaftError(f"{lora / GGUF_FILE} is not a usable LoRA: {cause}")
                self._loras[lora] = loaded
            chosen = [self._loras[lora]] if lora else []
            adapters = (llama.llama_adapter_lora_p_ctypes * 1)(*chosen)  # type: ignore[misc]
            llama.llama_set_adapters_lora(
                self._context, adapters, len(chosen), (ctypes.c_float * 1)(1.0)
            )
            self._lora = lora

    def _forget_branches(self) -> None:
        for sequence in self._held.keys() - {_TRUNK}:
            self._forget(sequence)

    def _branch(self, queries: Sequence[Query]) -> list[NDArray[np.float32]]:
        earlier = list(self._held)
        free = [sequence for sequence in range(1 + 2 * _WIDTH) if sequence not in earlier]
        assigned = dict(zip(free, queries, strict=False))
        for sequence, query in assigned.items():
            kept, source = max((self._reusable(query, held), held) for held in earlier)
            llama.llama_memory_seq_cp(self._memory, source, sequence, 0, kept)
            self._held[sequence] = list(query.tokens[:kept])
        for sequence in set(earlier) - {_TRUNK}:
            self._forget(sequence)
        return self._decode(assigned)

    def _forget(self, sequence: int) -> None:
        llama.llama_memory_seq_rm(self._memory, sequence, -1, -1)
        del self._held[sequence]

    def _reusable(self, query: Query, sequence: int) -> int:
        """How many leading tokens of the query need not be read again."""
        held = self._held[sequence]
        limit = min(len(held), len(query.tokens) - query.scored)
        differing = np.flatnonzero(np.not_equal(held[:limit], query.tokens[:limit]))
        return int(differing[0]) if len(differing) else limit

    def _decode(self, queries: dict[int, Query]) -> list[NDArray[np.float32]]:
        pending = [
            (sequence, position, tokens[position], position >= len(tokens) - scored)
            for sequence, (tokens, scored) in queries.items()
            for position in range(len(self._held[sequence]), len(tokens))
        ]
        counts = [query.scored for query in queries.values()]
        rows = np.empty((sum(counts), self._vocab_size), np.float32)
        filled = 0
        for start in range(0, len(pending), _BATCH):
            filled += self._decode_batch(pending[start : start + _BATCH], rows[filled:])
        return np.split(rows, np.cumsum(counts)[:-1])

    def _decode_batch(
        self, items: list[tuple[int, int, int, bool]], rows: NDArray[np.float32]
    ) -> int:
        batch = self._batch
        batch.n_tokens = len(items)
        for index, (sequence, position, token, scored) in enumerate(items):
            batch.token[index], batch.pos[index], batch.logits[index] = token, position, scored
            batch.n_seq_id[index], batch.seq_id[index][0] = 1, sequence
        with uninterrupted():
            if status := llama.llama_decode(self._context, batch):
                if status == _ABORTED:
                    raise CancelledError
                raise DaftError(f"llama.cpp could not run {self.name} (status {status})")
            for sequence, _, token, _ in items:
                self._held[sequence].append(token)
        scored_items = [index for index, item in enumerate(items) if item[3]]
        for row, index in zip(rows, scored_items, strict=False):
            logits = llama.llama_get_logits_ith(self._context, index)
            row[:] = np.ctypeslib.as_array(logits, row.shape)
            row -= row.max()
            row -= np.log(np.exp(row).sum())
        return len(scored_items)


def _threads() -> int:
    """Physical cores: threads that share a core only wait for each other."""
    import psutil

    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(psutil.cpu_count(logical=False) or 4, usable or 4, 16)
