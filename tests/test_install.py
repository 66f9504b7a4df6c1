import sys
import zipfile

from conftest import assert_one_line_error
from shop import FILES, FIX, FOREIGN, MESSAGE


def test_the_wheel_is_the_one_package_with_its_data(release, tmp_path):
    assert release.run(sys.executable, "-m", "build", "--outdir", str(tmp_path)).returncode == 0
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"daft_agent"}
    for part in (
        "data/guard.json",
        "data/locate.json",
        "verify/site/daft_agent_trace.py",
        "data/starter/lora.gguf",
        "finetune/data/general.toml",
        "py.typed",
        "verify/site/sitecustomize.py",
        "adapters/runtimes/llama.py",
    ):
        assert f"daft_agent/{part}" in names


def test_the_base_tier_installs_from_a_git_url_and_guards(release, project, tmp_path):
    environment = tmp_path / "environment"
    project.run(sys.executable, "-m", "venv", "--without-pip", str(environment))
    pip = [sys.executable, "-m", "pip", "--python", str(environment / "bin/python")]
    assert (
        project.run(*pip, "install", "--no-compile", f"git+file://{release.root}").returncode == 0
    )
    program = str(environment / "bin/daft-agent")
    project.commit(FILES)
    project.write(FIX | FOREIGN)
    assert project.run(program, "check", "--worktree", "-m", MESSAGE).returncode == 1
    for command in (
        "mine",
        "models",
        "--version",
        "status",
        "plugins",
        "triples list",
        "lora list",
        "locate page",
        "completion bash",
    ):
        assert project.run(program, *command.split()).returncode == 0
    assert project.run(program, "fix", "Rename page_count to pages", "--dry-run").returncode == 0
    assert_one_line_error(project.run(program, "fix", MESSAGE), "pip install '.[llama]'")
    assert b"install a C++ compiler" in project.run(program, "doctor").stdout
    assert_one_line_error(project.run(program, "refit"), "pip install '.[train]'")
    assert_one_line_error(project.run(program, "train", "--starter"), "pip install '.[train]'")
    assert_one_line_error(project.run(program, "serve", "lsp"), "pip install '.[editors]'")
