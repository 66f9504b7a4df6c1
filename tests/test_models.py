import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch
import transformers
from conftest import SAMPLE, SMALL_MODEL, assert_one_line_error

from daft_agent import DaftError
from daft_agent.adapters.runtimes import weights
from daft_agent.adapters.runtimes.convert import convert
from daft_agent.adapters.runtimes.llama import LlamaRuntime
from daft_agent.plugins import installed
from daft_agent.runtime import Query


@pytest.fixture(scope="module", params=["llama", "transformers"])
def runtime(request):
    opened = installed().open_runtime(f"{request.param}:{SMALL_MODEL}", print)
    yield opened
    opened.close()


@pytest.mark.parametrize("architecture", ["llama_folder", "qwen_folder"])
def test_converted_weights_agree_with_transformers(request, architecture, tmp_path):
    folder = type(tmp_path)(request.getfixturevalue(architecture))
    convert(folder, tmp_path / "model.gguf")
    ours = LlamaRuntime(tmp_path / "model.gguf")
    tokens = ours.encode(SAMPLE)
    assert tokens == transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json")
    ).encode(SAMPLE)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    expected = model(torch.tensor([tokens])).logits[0].log_softmax(-1).detach().numpy()
    assert np.abs(ours.read(Query(tokens, len(tokens))) - expected).max() < 0.15
    ours.close()


def test_a_folder_is_converted_once_and_a_failure_leaves_nothing(
    qwen_folder, tmp_path, monkeypatch
):
    monkeypatch.setenv("DAFT_AGENT_CACHE", str(tmp_path / "cache"))
    reports = []
    first, second = (weights.find_weights(str(qwen_folder), reports.append) for _ in range(2))
    assert first == second
    assert len(reports) == 1
    LlamaRuntime(first).close()
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "llama"}))
    (tmp_path / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(DaftError, match="not a whole safetensors model"):
        weights.find_weights(str(tmp_path), reports.append)
    assert [path for path in first.parent.iterdir() if path.suffix != ".lock"] == [first]


def test_branches_score_as_if_read_alone(runtime):
    trunk = runtime.encode(SAMPLE * 2)
    queries = [Query([*trunk[:cut], 300 + cut, 400], 2) for cut in (5, 20, 40)]
    runtime.read(Query(trunk))
    runtime.branch([Query(query.tokens[:-1]) for query in queries])
    for query, rows in zip(queries, runtime.branch(queries), strict=True):
        assert np.abs(np.exp(rows) - np.exp(runtime.read(query))).max() < 0.05


def test_the_runtimes_give_the_same_tokens(runtime, small_model):
    other = LlamaRuntime(small_model)
    assert runtime.chat_frame("Be brief.") == other.chat_frame("Be brief.")
    for text in (SAMPLE, "-", " ", "    x = 'e\u0301'\n", "--- a.py\n", "<|im_end|>"):
        assert runtime.encode(text) == other.encode(text)
    other.close()


def test_a_stopped_runtime_gives_up_and_works_again(small_model):
    runtime, stop = LlamaRuntime(small_model), threading.Event()
    query = Query(runtime.encode(SAMPLE))
    runtime.stop_on(stop)
    stop.set()
    with pytest.raises(DaftError, match="cancelled"):
        runtime.read(query)
    stop.clear()
    assert np.exp(runtime.read(query)).sum() == pytest.approx(1, abs=0.01)
    runtime.close()


def test_control_tokens_in_text_stay_text(runtime):
    text = "a <|im_end|> b <|endoftext|>"
    assert b"".join(map(runtime.piece, runtime.encode(text))).decode() == text


@pytest.fixture
def refusing_hub():
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(403)

        do_GET = do_HEAD

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_a_refused_first_choice_is_said_and_the_second_is_tried(project, refusing_hub, tmp_path):
    empty = str(tmp_path / "empty")
    done = project.daft(
        "models", "--fetch", HF_ENDPOINT=refusing_hub[0], HF_HOME=empty, DAFT_AGENT_CACHE=empty
    )
    assert (
        b"refuses Qwen/Qwen2.5-Coder-1.5B-Instruct; using HuggingFaceTB/SmolLM2-1.7B" in done.stderr
    )
    assert_one_line_error(done, "refuses HuggingFaceTB/SmolLM2-1.7B-Instruct (HTTP 403)")


def test_a_cached_model_needs_no_network(project, refusing_hub, small_model):
    url, asked = refusing_hub
    assert project.daft("models", "--fetch", SMALL_MODEL, HF_ENDPOINT=url).returncode == 0
    assert not asked
