"""`daft-agent triples`."""

import json
import sys
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from daft_agent.atomic import replacing
from daft_agent.cli.arguments import add_json
from daft_agent.cli.output import counted, note, printable, show_patch
from daft_agent.errors import DaftError
from daft_agent.finetune.kept import catch_up
from daft_agent.finetune.mined import exported
from daft_agent.finetune.runs import Runs
from daft_agent.finetune.shards import read_lines, shard_files
from daft_agent.finetune.triples import Entry, Triples, describe_skipped, open_triples
from daft_agent.loras import Loras
from daft_agent.repo.git import Repo


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=list(_ACTIONS))
    parser.add_argument(
        "what",
        metavar="ID|FILE",
        nargs="*",
        default=[],
        help="ids for show and forget; JSON Lines files for export and import, - for a pipe",
    )
    parser.add_argument("--all", action="store_true", help="forget every triple and proposal")
    add_json(parser)


def run(args: Namespace) -> int:
    with open_triples(Repo.open(bare_ok=True)) as triples:
        catch_up(triples)
        _ACTIONS[args.action](triples, args)
    return 0


def _summary(entry: Entry) -> dict[str, object]:
    when = datetime.fromtimestamp(entry.time, UTC).isoformat()
    known = {"id": entry.id, "source": entry.source, "time": when, "commit": entry.commit}
    return {**known, "instruction": entry.instruction}


def _line(entry: Entry) -> str:
    day = datetime.fromtimestamp(entry.time).date()
    title = entry.instruction.partition("\n")[0][:70]
    return printable(f"{entry.id:6}  {day}  {entry.source:9}  {title}")


def _ids(args: Namespace) -> list[int]:
    if not (args.what and all(each.isascii() and each.isdigit() for each in args.what)):
        raise DaftError(f"`triples {args.action}` takes ids, as `daft-agent triples list` gives")
    return list(dict.fromkeys(int(each[:20]) for each in args.what))


def _list(triples: Triples, args: Namespace) -> None:
    entries = triples.entries()
    if args.json:
        print(json.dumps({"triples": [_summary(entry) for entry in entries]}))
    elif entries:
        print(*map(_line, entries), sep="\n")
    else:
        note("There are no triples yet. Accept a fix, or run `daft-agent mine`.")


def _show(triples: Triples, args: Namespace) -> None:
    for entry in [triples.entry(each) for each in _ids(args)]:
        if args.json:
            print(json.dumps({**_summary(entry), "patch": str(entry.patch)}))
            continue
        print(_line(entry), *map(printable, entry.instruction.split("\n")), "", sep="\n")
        show_patch(entry.patch)


def _export(triples: Triples, args: Namespace) -> None:
    if len(args.what) > 1:
        raise DaftError("`triples export` takes one file")
    lines = (
        exported(triples.repo, triples.entry(triple.id or 0), triple)
        for triple in triples.load(reversed(triples.ids()))
    )
    is_piped, count = args.what in ([], ["-"]), 0
    with nullcontext(sys.stdout.buffer) if is_piped else _writing(Path(args.what[0])) as stream:
        for line in lines:
            count += bool(stream.write(line))
    _tally({"exported": count, **triples.unloadable}, args.json and not is_piped)


def _writing(path: Path) -> AbstractContextManager[BinaryIO]:
    """An earlier export stays until the new one is whole. A pipe or a device is only written to."""
    return path.open("wb") if path.exists() and not path.is_file() else replacing(path.resolve())


def _import(triples: Triples, args: Namespace) -> None:
    """All files or none: a bad line rolls the others back."""
    if not args.what:
        raise DaftError("`triples import` takes files or folders, or - for standard input")
    counts, now = Counter(imported=0), int(time.time())
    with triples.database:
        for path in (file for name in args.what for file in shard_files(Path(name))):
            with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as stream:
                for triple in read_lines(stream, str(path)):
                    if not (refusal := triples.why_refused(triple)):
                        triples.add(triple, "imported", now)
                    counts[refusal or "imported"] += 1
    _tally(counts, args.json)


def _tally(counts: dict[str, int], as_json: bool) -> None:
    if as_json:
        print(json.dumps(counts))
        return
    (verb, done), *others = counts.items()
    note(f"{verb.capitalize()} {counted(done, 'triple')}{describe_skipped(dict(others))}.")


def _forget(triples: Triples, args: Namespace) -> None:
    ids = [entry.id for entry in triples.entries("1")] if args.all else _ids(args)
    runs = Runs(triples.repo)
    with runs.exclusive():
        triples.forget(ids, all_proposals=args.all)
        runs.discard_unfinished()
    pupils = [
        each for each in Loras(triples.repo).all() if not {*ids}.isdisjoint(each.card.triples)
    ]
    names = [lora.name for lora in pupils]
    if args.json:
        print(json.dumps({"forgotten": ids, "loras": names}))
        return
    print(f"Erased {counted(len(ids), 'triple')}.")
    if names:
        print(f"These LoRAs learned from them: {', '.join(names)}")
        print(f"To erase those too: daft-agent lora remove {' '.join(names)}")


_ACTIONS = {"list": _list, "show": _show, "export": _export, "import": _import, "forget": _forget}
