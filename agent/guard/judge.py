"""Judge a patch: first by rule, then by relevance, then by what hunks need of each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from daft_agent.diff import FilePatch, Files, Hunk, Patch
from daft_agent.guard import reasons
from daft_agent.guard.damage import Context, find_damage
from daft_agent.guard.evidence import Evidence, History
from daft_agent.guard.intent import Intent
from daft_agent.guard.judgement import Judgement, Verdict
from daft_agent.guard.needs import Need, find_needs
from daft_agent.guard.omega import expected_files, omega
from daft_agent.guard.relevance import assess
from daft_agent.guard.rules import Rule, find_rules, objection
from daft_agent.guard.scope import FILE_NAME, Scope, load_scope, matching
from daft_agent.guard.units import Unit, split_units
from daft_agent.guard.weights import Weights, load_weights
from daft_agent.repo.git import Repo


class Finding(NamedTuple):
    keep: bool
    score: float
    reason: str


Findings = dict[int, Finding]
"""By the id of a hunk, or of a change that has none. Two files may hold equal hunks."""


@dataclass(frozen=True)
class Guard:
    weights: Weights
    scope: Scope
    rules: Sequence[Rule] = ()

    @classmethod
    def of(cls, repo: Repo | None) -> Guard:
        if repo is None:
            return cls(load_weights(), Scope(), find_rules(None))
        return cls(load_weights(repo.state_dir), load_scope(repo.root), find_rules(repo))

    def judge(
        self, patch: Patch, intent: Intent, before: Files, history: Callable[[], History] = list
    ) -> Judgement:
        """`before` holds the old files that can be had. `history` is called only if needed."""
        expected = expected_files(self.weights.files, intent)
        entries, context = list(_entries(patch)), Context(patch, intent, before)
        findings = {
            id(hunk or change): finding
            for change, hunk, _ in entries
            if (finding := self._by_rule(context, change, hunk))
        }
        open_hunks = len(entries) - len(findings)
        weighs_relevance = open_hunks > 1 and intent.limits_scope
        if weighs_relevance or (open_hunks and findings):
            units = split_units(patch, before)
            if weighs_relevance:
                undecided = [unit for unit in units if not findings.keys() >= _keys(unit)]
                findings = self._by_relevance(undecided, intent, expected, history()) | findings
            findings |= _by_need(units, findings)
        for change, hunk, _ in entries if self.rules else ():
            if reason := objection(self.rules, change, hunk, intent.text):
                findings[id(hunk or change)] = Finding(False, 1.0, reason)
        unjudged = Finding(True, 0.0, reasons.why_unjudged(intent))
        verdicts = [
            Verdict(change, hunk, line, *findings.get(id(hunk or change), unjudged))
            for change, hunk, line in entries
        ]
        touched = (change.path for change in patch.files)
        return Judgement(expected, omega(touched, intent, expected), verdicts)

    def _by_rule(self, context: Context, change: FilePatch, hunk: Hunk | None) -> Finding | None:
        intent = context.intent
        if intent.waives_guard:
            return Finding(True, 0.0, "the message declares a wide change, or a revert")
        for path in filter(None, (change.old_path, change.new_path)):
            if (pattern := matching(self.scope.protect, path)) and not intent.names(path):
                return Finding(
                    False, 1.0, f"{FILE_NAME} protects {pattern}; name the file to change it"
                )
        if pattern := matching(self.scope.allow, change.path):
            return Finding(True, 0.0, f"{FILE_NAME} allows {pattern}")
        damage = find_damage(context, change, hunk)
        return Finding(False, 1.0, damage) if damage else None

    def _by_relevance(
        self, units: list[Unit], intent: Intent, expected: int, history: History
    ) -> Findings:
        evidence = Evidence(units, intent, self.weights.rarity, history)
        findings: Findings = {}
        for unit, (score, partner) in zip(
            units, assess(evidence, self.weights, expected), strict=True
        ):
            if score < self.scope.threshold:
                finding = Finding(True, score, reasons.why_on_target(unit, evidence, partner))
            else:
                finding = Finding(False, score, reasons.why_foreign(unit, evidence, expected))
            findings |= dict.fromkeys(_keys(unit), finding)
        return findings


def _entries(patch: Patch) -> Iterator[tuple[FilePatch, Hunk | None, int]]:
    for change in patch.files:
        if not change.hunks:
            yield change, None, 1
        for hunk, offset in change.new_offsets():
            yield change, hunk, offset + next(hunk.blocks()).offset - hunk.offset + 1


def _keys(unit: Unit) -> set[int]:
    return {id(hunk) for hunk in unit.hunks} or {id(unit.change)}


def _by_need(units: list[Unit], findings: Findings) -> Findings:
    """What needs a rejected hunk goes with it, so that the stripped patch is whole."""
    rejected = {key for key, finding in findings.items() if not finding.keep}
    gone = [index for index, unit in enumerate(units) if rejected >= _keys(unit)]
    users: dict[int, list[Need]] = defaultdict(list)
    for need in find_needs(units) if gone else []:
        users[need.provider].append(need)
    dependants: Findings = {}
    for provider in gone:
        for need in users[provider]:
            if keys := _keys(units[need.user]) - rejected:
                reason = f"needs {need.what} from the rejected hunk at {units[provider].where}"
                dependants |= dict.fromkeys(keys, Finding(False, 1.0, reason))
                rejected |= keys
                gone.append(need.user)
    return dependants
