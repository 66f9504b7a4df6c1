"""Write the guard's verdicts for people, programs, code scanners and GitHub."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from daft_agent.cli.output import counted, printable
from daft_agent.diff import to_bytes
from daft_agent.guard.judgement import Judgement, Verdict

Json = dict[str, Any]
_RULE = "off-target-hunk"


def describe(verdict: Verdict) -> str:
    where = verdict.change.path + (f":{verdict.new_line}" if verdict.hunk else "")
    return printable(f"{where}: {verdict.reason}")


def as_text(judgement: Judgement, *, everything: bool) -> Iterator[str]:
    for verdict in judgement.verdicts if everything else judgement.rejected:
        yield f"{'keep  ' if verdict.keep else 'REJECT'} {describe(verdict)}"
    yield (
        f"{len(judgement.rejected)} of {counted(len(judgement.verdicts), 'hunk')} rejected; "
        f"expected files {judgement.expected_files}, omega {judgement.omega:.2g}"
    )


def as_json(judgement: Judgement) -> Json:
    hunks = [
        {
            "path": verdict.change.path,
            "old_start": verdict.old_start,
            "line": verdict.new_line,
            "verdict": "keep" if verdict.keep else "reject",
            "score": round(verdict.score, 4),
            "reason": verdict.reason,
        }
        for verdict in judgement.verdicts
    ]
    return {"expected_files": judgement.expected_files, "omega": judgement.omega, "hunks": hunks}


def as_sarif(rejected: list[Verdict]) -> Json:
    rule = {
        "id": _RULE,
        "shortDescription": {"text": "The instruction does not account for this hunk."},
    }
    results = [
        {
            "ruleId": _RULE,
            "level": "error",
            # Square brackets would start a link, and braces a placeholder.
            "message": {"text": printable(verdict.reason).translate(_SARIF_ESCAPES)},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": quote(to_bytes(verdict.change.path))},
                        "region": {"startLine": verdict.new_line},
                    }
                }
            ],
        }
        for verdict in rejected
    ]
    run = {"tool": {"driver": {"name": "daft-agent", "rules": [rule]}}, "results": results}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }


_SARIF_ESCAPES = str.maketrans({"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


def as_annotation(verdict: Verdict) -> str:
    path, reason = (
        printable(text).replace("%", "%25") for text in (verdict.change.path, verdict.reason)
    )
    path = path.replace(":", "%3A").replace(",", "%2C")
    return f"::error file={path},line={verdict.new_line},title=Off-target hunk::{reason}"
