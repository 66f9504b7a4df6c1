import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from daft_agent import Repo

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=120)
settings.load_profile("quick")

BIN = Path(sys.executable).parent
SOURCE = Path(__file__).parent.parent
SMALL_MODEL = "smollm2-135m"
SAMPLE = "def área(r):\n    # It's 3.14159 <ok>\n\treturn 2024 * r ** 2\n"


class Project:
    """A real git repository."""

    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    @property
    def repo(self):
        return Repo.open(self.root)

    def run(self, *command, stdin=b"", cwd=".", **env):
        return subprocess.run(
            command,
            cwd=self.root / cwd,
            input=stdin,
            capture_output=True,
            env=os.environ | env,
            timeout=300,
        )

    def git(self, *args, **options):
        done = self.run("git", *args, **options)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def daft(self, *args, **options):
        return self.run(str(BIN / "daft-agent"), *args, **options)

    def write(self, files):
        for path, content in files.items():
            target = self.root / path
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, message="Add files", *options):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "-m", message, *options)

    def read(self, path):
        return (self.root / path).read_bytes()

    def snapshot(self):
        """The work tree and the index."""
        paths = [path for path in self.root.rglob("*") if ".git" not in path.parts]
        tree = {
            path: (path.is_file() and path.read_bytes(), path.lstat().st_mode) for path in paths
        }
        return tree, self.git("ls-files", "--stage")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in list(os.environ):
        if (
            name.startswith(("GIT_DIR", "GIT_INDEX", "DAFT_AGENT_", "VISUAL"))
            and name != "DAFT_AGENT_CACHE"
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")


@pytest.fixture
def new_project(tmp_path):
    def create(name):
        project = Project(tmp_path / name)
        project.git("init", "-q", "-b", "main")
        return project

    return create


@pytest.fixture
def project(new_project):
    return new_project("project")


@pytest.fixture(scope="session")
def small_model():
    from daft_agent.adapters.runtimes.weights import find_weights

    return find_weights(SMALL_MODEL, print)


@pytest.fixture(scope="session")
def llama_folder(small_model):
    from daft_agent.adapters.runtimes.weights import find_folder

    return find_folder(SMALL_MODEL, print)[1]


@pytest.fixture(scope="session")
def qwen_folder(tmp_path_factory):
    """A Qwen2 model with random weights."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("qwen")
    tokenizer = transformers.Qwen2Tokenizer().train_new_from_iterator([SAMPLE] * 9, 300)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.Qwen2Config(
        vocab_size=320,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=1024,
        rope_theta=1e6,
        eos_token_id=tokenizer.eos_token_id,
    )
    model = transformers.Qwen2ForCausalLM(config)
    for parameter in model.parameters():
        parameter.data += 0.15 * torch.randn_like(parameter)
    model.to(torch.bfloat16).save_pretrained(folder, max_shard_size="100KB")
    return folder


def assert_one_line_error(done, cause):
    assert done.returncode == 2, done.stderr
    assert b"Traceback" not in done.stderr
    assert cause in done.stderr.decode().splitlines()[-1]


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A repository whose one commit holds this project's files as they are now."""
    source, copy = Project(SOURCE), Project(tmp_path_factory.mktemp("release"))
    paths = (
        source.git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        .decode()
        .split("\0")
    )
    copy.write({path: source.read(path) for path in paths if (SOURCE / path).is_file()})
    for command in (
        "init",
        "add -A",
        "-c user.name=Test -c user.email=test@example.com commit -m Release",
    ):
        copy.git(*command.split())
    return copy


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    """Makes a module a plug-in for the commands that the test runs. `scripted` is one already."""
    site = Project(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", f"{site.root}{os.pathsep}{SOURCE / 'tests'}")

    def add(name, source=None):
        site.write({f"{name}.py": source} if source else {})
        site.write(
            {
                f"{name}-1.dist-info/METADATA": f"Name: {name}\nVersion: 1\n",
                f"{name}-1.dist-info/entry_points.txt": f"[daft_agent]\n{name} = {name}\n",
            }
        )

    add("scripted")
    return add


def reply_of(done):
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def triples_of(project):
    listed = reply_of(project.daft("triples", "list", "--json"))["triples"]
    return [reply_of(project.daft("triples", "show", str(each["id"]), "--json")) for each in listed]
