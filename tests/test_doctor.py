"""`doctor` and `completion`."""

import shutil

import pytest
from conftest import SMALL_MODEL, reply_of


def test_doctor_says_what_to_do_until_it_is_done(project, small_model, tmp_path):
    def checks(**env):
        return reply_of(project.daft("doctor", "--json", DAFT_AGENT_MODEL=SMALL_MODEL, **env))

    before = checks(DAFT_AGENT_CACHE=str(tmp_path))
    assert "models --fetch" in before["model"]["detail"]
    assert "hooks install" in before["hooks"]["detail"]
    project.daft("hooks", "install")
    assert [name for name, check in checks().items() if not check["ok"]] == []


def test_doctor_runs_outside_a_repository(project, tmp_path):
    done = project.daft("doctor", cwd="..", DAFT_AGENT_CACHE=str(tmp_path))
    assert (done.returncode, b"not in a git repository" in done.stdout) == (0, True)


def test_bash_completes_commands_and_options(project):
    script = """eval "$(daft-agent completion bash)"
    COMP_WORDS=(daft-agent "$@"); COMP_CWORD=$#; _shtab_daft_agent; echo "${COMPREPLY[@]}" """
    for words, expected in [(["loc"], b"locate"), (["fix", "--dry"], b"--dry-run")]:
        assert project.run("bash", "-c", script, "bash", *words).stdout.strip() == expected


def test_fish_completes_commands(project):
    if not shutil.which("fish"):
        pytest.skip("fish is not installed")
    script = "daft-agent completion fish | source; complete -C 'daft-agent loc'"
    assert project.run("fish", "--no-config", "-c", script).stdout.startswith(b"locate")


def test_the_model_setting_counts_outside_a_repository(project, small_model):
    done = project.daft("models", "--fetch", cwd="..", DAFT_AGENT_MODEL=SMALL_MODEL)
    assert b"135M-Instruct is ready" in done.stderr
