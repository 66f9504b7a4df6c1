import asyncio
import json
import random
import time
from types import SimpleNamespace

import psutil
import pytest
from conftest import BIN, SMALL_MODEL, assert_one_line_error, reply_of
from safetensors.numpy import load_file
from test_lessons import triple_of

from daft_agent import DaftError
from daft_agent.adapters.editors.workshop import Job, Workshop
from daft_agent.finetune import memory, schedule
from daft_agent.finetune.shards import to_line
from daft_agent.finetune.triples import open_triples
from daft_agent.loras import STARTER, Card, Loras
from daft_agent.priority import repairing

NAMES = ["width", "height", "depth", "speed", "limit", "count", "price", "weight", "level"]


def lines_of(count, shuffled=False):
    """Small repairs of three kinds. `shuffled`: each gets the new line of another."""
    chance, made = random.Random(0), []
    for number in range(count):
        a, b = chance.sample(NAMES, 2)
        old, new, request = [
            (f"{a} - {b}", f"{a} + {b}", f"Add {b} to {a}"),
            (f"{a} * {number}", f"{a} * {number + 7}", f"Multiply {a} by {number + 7}"),
            (f"{a} < {b}", f"{a} <= {b}", f"Allow {a} to equal {b}"),
        ][number % 3]
        made.append((f"def f{number}({a}, {b}):\n    return {old}\n", old, new, request))
    targets = [new for _, _, new, _ in made]
    if shuffled:
        chance.shuffle(targets)
    return b"".join(
        to_line(triple_of({f"m{n}.py": code}, {f"m{n}.py": code.replace(old, new)}, request))
        for n, ((code, old, _, request), new) in enumerate(zip(made, targets, strict=True))
    )


def give(project, count, **options):
    assert not project.daft("triples", "import", "-", stdin=lines_of(count, **options)).returncode


def active(project, *action):
    return reply_of(project.daft("lora", *(action or ["list"]), "--json"))["active"]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


@pytest.fixture(autouse=True)
def small(monkeypatch, small_model):
    monkeypatch.setenv("DAFT_AGENT_MODEL", SMALL_MODEL)


def test_a_better_lora_is_promoted_served_and_rolled_back(project, plug_in):
    listener = "@hookimpl\ndef daft_agent_promoted(lora): print('heard of', lora.name)"
    plug_in("extra", f"from daft_agent.plugins import hookimpl\n{listener}")
    give(project, 45)
    result = reply_of(done := project.daft("train", "--json"))
    assert result["promoted"], result
    assert result["loss_after"] < result["loss_before"] / 2
    assert b"heard of lora-1" in done.stderr
    assert b" left\n" in done.stderr
    project.commit({"shop.py": "def cost(price, margin):\n    return price - margin\n"})
    fixed = reply_of(project.daft("fix", "Add margin to price", "--yes", "--json"))
    assert (fixed["lora"], fixed["applied"]) == ("lora-1", True)
    (own,) = (
        each for each in reply_of(project.daft("status", "--json"))["loras"] if each["answered"]
    )
    assert (own["name"], own["active"], own["acceptance_rate"]) == ("lora-1", True, 1.0)
    scores = reply_of(project.daft("eval", "--tasks", "4", "--json"))["arms"]
    assert scores["lora-1"]["resolved"][0] > scores["none"]["resolved"][0]
    assert reply_of(project.daft("triples", "forget", "1", "--json"))["loras"] == ["lora-1"]
    project.daft("undo")
    workshop, job = Workshop(), Job(project.repo, "Add margin to price")
    for action, name in ((["rollback"], None), (["use", "lora-1"], "lora-1")):
        assert active(project, *action) == (name or "none")
        assert asyncio.run(workshop.propose(job, print)).lora == name  # with the model kept warm
    assert active(project, "remove", "lora-1") == "none"


def test_a_lora_trained_on_shuffled_targets_is_refused(project):
    give(project, 20, shuffled=True)
    result = reply_of(project.daft("train", "--json"))
    assert (result["promoted"], "fit other triples" in result["reason"]) == (False, True)
    assert active(project) == "none"


def test_too_few_triples_is_a_clear_message(project):
    give(project, 3)
    assert_one_line_error(project.daft("train"), "needs 12, and there are 3")


def test_a_model_that_would_not_fit_is_refused(llama_folder, monkeypatch):
    monkeypatch.setattr(memory, "_free", lambda: 2**29)
    with pytest.raises(DaftError, match=r"0\.5 GiB is free"):
        memory.check_memory(SMALL_MODEL, llama_folder)


def test_a_lora_is_never_loaded_on_another_model_or_prompt(project):
    project.commit({"a.py": "x = 1\n"})
    assert_one_line_error(project.daft("fix", "Raise x", "--lora", "starter"), "was trained on")
    loras, base = Loras(project.repo), json.loads((STARTER / "card.json").read_bytes())["base"]
    (folder := loras.folder / "lora-1").mkdir(parents=True)
    Card(base, "daft", prompt=0).save(folder)
    loras.use(base, "lora-1")
    assert (loras.active(base).name, loras.active("another")) == ("starter", None)
    assert_one_line_error(project.daft("lora", "use", "lora-1"), "another version's prompt")


def test_two_processes_train_alike_with_and_without_sharding(new_project, qwen_folder):
    weights = []
    for mode in ("--multi_gpu", "--use_fsdp"):
        project = new_project(mode.strip("-"))
        project.write({"shards/a.jsonl": lines_of(30)})
        launch = (
            BIN / "accelerate",
            "launch",
            mode,
            "--num_processes=2",
            "--main_process_port=0",
            "-m",
        )
        train = "daft_agent", "train", "--shards", "shards", "--model", qwen_folder, "--json"
        result = reply_of(
            project.run(*launch, *train, DAFT_AGENT_CACHE=str(project.root / "cache"))
        )
        assert (result["lessons"], result["processes"]) == (24, 2)
        weights.append(load_file(f"{result['folder']}/adapter_model.safetensors"))
    for name, weight in weights[0].items():
        assert weight == pytest.approx(weights[1][name], abs=2e-3)


def test_a_commit_starts_one_background_run_that_gives_way(
    project, qwen_folder, monkeypatch, tmp_path
):
    monkeypatch.setenv("DAFT_AGENT_MODEL", str(qwen_folder))
    monkeypatch.setenv("DAFT_AGENT_CACHE", str(tmp_path / "cache"))
    project.commit({"a.py": "x = 1\n"})
    project.git("config", "daft-agent.train-after", "16")
    give(project, 15)
    project.daft("hooks", "install")
    assert (
        reply_of(project.daft("train", "--auto", "on", "--json"))["waiting_for"] == "1 more triples"
    )

    def status():
        return reply_of(project.daft("status", "--json"))

    with repairing():
        project.commit({"a.py": "x = 2\n"}, "Raise x to two")
        until(lambda: status()["running"])
        assert_one_line_error(project.daft("train"), "under way")
        (run,) = (
            each
            for each in psutil.process_iter(["cwd", "cmdline"])
            if each.info["cwd"] == str(project.root) and "--if-due" in each.info["cmdline"]
        )
        assert (run.nice(), run.status()) == (19, "sleeping")
        assert not (project.repo.state_dir / "unfinished").exists()
    assert "lora-1" in until(lambda: status()["last_run"])["outcome"]
    assert status()["next_run"]["new_triples"] == 0


def test_no_run_is_due_on_battery(project, monkeypatch):
    monkeypatch.setenv("DAFT_AGENT_TRAIN_AFTER", "2")
    give(project, 3)
    schedule.switch(project.repo, True)
    for is_plugged, wait in ((False, "mains power"), (True, None)):
        battery = SimpleNamespace(power_plugged=is_plugged)
        monkeypatch.setattr(psutil, "sensors_battery", lambda battery=battery: battery)
        with open_triples(project.repo) as triples:
            assert schedule.trigger(triples).waiting_for == wait


def test_the_experiment_runs_every_arm_and_keeps_what_it_finished(project, qwen_folder, tmp_path):
    body = "def f{0}(a, b):\n    return a * {0} + b - a // 2\n"
    project.commit({f"m{n}.py": body.format(n) for n in range(60)})
    command = "eval", "--experiment", "../out", "--model", qwen_folder, "--json"
    small = "--tasks", "2", "--minutes", "0.005", "--lambda", "0.1"
    cache = str(tmp_path / "cache")
    result = reply_of(project.daft(*command, *small, DAFT_AGENT_CACHE=cache))
    assert list(result["arms"]) == ["untuned", "file", "diff", "daft"]
    assert result["arms"]["daft"]["resolved"][1] == 2
    assert b"<svg" in project.read("../out/result.svg")
    again = project.daft(*command, *small, DAFT_AGENT_CACHE=cache)
    assert (reply_of(again), b"Training" in again.stderr) == (result, False)


def test_mcnemars_test():
    from daft_agent.finetune.experiment import mcnemar

    first, second = (
        [SimpleNamespace(resolved=each) for each in side]
        for side in ([1] * 9 + [0, 1], [0] * 9 + [1, 1])
    )
    assert mcnemar(first, second) == {"wins": 9, "losses": 1, "p": pytest.approx(22 / 1024)}
