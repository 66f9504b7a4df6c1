"""Whether a triple holds a key, a token or a password."""

import re
from functools import cache, lru_cache
from importlib import import_module

from daft_agent.diff import to_text
from daft_agent.triple import Triple

# The detectors of detect-secrets that go by a token's own shape.
_DETECTORS = """aws.AWSKeyDetector azure_storage_key.AzureStorageKeyDetector
    discord.DiscordBotTokenDetector github_token.GitHubTokenDetector
    gitlab_token.GitLabTokenDetector jwt.JwtTokenDetector mailchimp.MailchimpDetector
    npm.NpmDetector openai.OpenAIDetector pypi_token.PypiTokenDetector sendgrid.SendGridDetector
    slack.SlackDetector square_oauth.SquareOAuthDetector stripe.StripeDetector
    telegram_token.TelegramBotTokenDetector twilio.TwilioKeyDetector"""
_NEWER_SHAPES = re.compile(r"\b(?:sk-(?:ant|proj)-|github_pat_|hf_|AIza)(?=[\w-]*\d)[\w-]{30,}")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY")
_IN_ADDRESS = re.compile(r"://[^\s:/@]+:([^\s:/@${}<>]{6,})@")
_ASSIGNED = re.compile(
    r"""(?i)(?:passw(?:or)?d|passphrase|secret|token|api[_-]?key|access[_-]?key)\w*["']?"""
    r"""\s*(?::=|=>|[:=]|: ?\w+ =| is )\s*"""
    r"""(?:["'`]([^\s"'`${}<>]{8,})["'`]|([^\s"'`${}<>()\[\].]{8,})\s*$)"""
)
_PLACEHOLDER = re.compile(r"(?i)example|changeme|your|xxx|dummy|^[a-z_.-]+$|^[a-z_]+\d$")
# Few lines have any of these, and only those meet the slow patterns.
_HINT = re.compile(r"[\w-]{20}|://|passw|passp|secret|token|key", re.ASCII)


def holds_secret(triple: Triple) -> bool:
    changed = (
        line[1:] for each in triple.patch.files for hunk in each.hunks for line in hunk.lines
    )
    return _in_text(f"{triple.instruction}\n{''.join(changed)}") or any(
        _in_file(file.data) for file in triple.before.values()
    )


@lru_cache(maxsize=16)
def _in_file(data: bytes) -> bool:
    return _in_text(to_text(data))


def _in_text(text: str) -> bool:
    pairs = zip(text.split("\n"), text.lower().split("\n"), strict=True)
    return any(_in_line(line[:4096]) for line, lower in pairs if _HINT.search(lower))


@lru_cache(maxsize=2**14)  # a file's lines come again with each commit to it
def _in_line(line: str) -> bool:
    values = (
        found[found.lastindex or 0]
        for each in (_IN_ADDRESS, _ASSIGNED)
        for found in each.finditer(line)
    )
    if _PRIVATE_KEY.search(line) or any(not _PLACEHOLDER.search(value) for value in values):
        return True
    return bool(re.search(r"\d|[A-Z]{20}", line)) and any(shape.search(line) for shape in _shapes())


@cache
def _shapes() -> list[re.Pattern[str]]:
    names = (name.split(".") for name in _DETECTORS.split())
    detectors = (getattr(import_module(f"detect_secrets.plugins.{a}"), b) for a, b in names)
    return [_NEWER_SHAPES, *(pattern for each in detectors for pattern in each().denylist)]
