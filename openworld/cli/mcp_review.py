"""The tool of `openworld mcp` that hands out runs to judge."""

from typing import Annotated

from pydantic import Field

from openworld.cli.status import estimate_line
from openworld.cli.workspace import Workspace
from openworld.flows.queries.quoted_data import NOTICE, data
from openworld.flows.queries.review import BATCH, estimated_failure_rate, to_review


class ReviewTools:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def runs_to_review(self, limit: Annotated[int, Field(ge=1, le=50)] = BATCH) -> str:
        """Get the runs whose verdicts would teach the most, and the failure rate that answers so far give.

        Read each with get_outcome, and judge it with score_outcome. Judge all of them, in order: one that is
        left out widens the interval.
        """
        config = self._workspace.config
        with self._workspace.store() as store:
            keys = to_review(store, config, limit)
            with store.reading() as reader:
                runs, estimate = reader.finder.at(keys), estimated_failure_rate(reader, config)
        rate = f"Estimated failure rate: {estimate_line(estimate)}. " if estimate else ""
        if not runs:
            return f"{rate}No recent run is waiting for a verdict."
        lines = "\n".join(f"- {run.key}: {data(run.text, 160)}" for run in runs)
        return f"{rate}Judge these, each by its key.\n{NOTICE}\n\n{lines}"
