"""A Hugging Face tokenizer, giving the same tokens as llama.cpp does for the same model."""

from functools import cache
from pathlib import Path

from transformers import AutoTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode

from daft_agent.errors import DaftError

_BYTES = {character: byte for byte, character in bytes_to_unicode().items()}  # type: ignore[no-untyped-call]
_CHATML = (
    "<|im_start|>system\n{}<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)


class HubTokenizer:
    def __init__(self, folder: Path) -> None:
        try:
            self._chat = AutoTokenizer.from_pretrained(folder)
            self._plain = AutoTokenizer.from_pretrained(folder).backend_tokenizer
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise DaftError(f"{folder} has no usable tokenizer: {cause}") from error
        self._plain.encode_special_tokens = True
        self._plain.normalizer = None  # NFC would change the user's bytes
        self._controls = set(self._plain.get_added_tokens_decoder())
        self._frame = cache(self._render_frame)

    def encode(self, text: str) -> list[int]:
        valid = text.encode(errors="replace").decode()
        return list(self._plain.encode(valid, add_special_tokens=False).ids)

    def piece(self, token: int) -> bytes:
        spelling = "" if token in self._controls else self._plain.id_to_token(token) or ""
        try:
            return bytes(_BYTES[character] for character in spelling)
        except KeyError as error:
            raise DaftError("only byte-level tokenizers work here; give a GGUF file") from error

    def chat_frame(self, system: str) -> tuple[list[int], list[int]]:
        return self._frame(system)

    def _render_frame(self, system: str) -> tuple[list[int], list[int]]:
        slot = "USER-TEXT"
        text = _CHATML.format(system, slot)
        if self._chat.chat_template:
            turns = [{"role": "system", "content": system}, {"role": "user", "content": slot}]
            text = str(
                self._chat.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
            )
        before, after = (
            self._chat.encode(part, add_special_tokens=False) for part in text.split(slot)
        )
        return before, after
