"""python api.py "request": apply the best proposal in the current repository."""

import sys

import daft_agent

repo = daft_agent.Repo.open()
with daft_agent.repair(repo, sys.argv[1], settings=daft_agent.load_settings(repo)) as search:
    if proposal := next(search.proposals, None):
        print(proposal.patch)
        daft_agent.accept(repo, proposal)
