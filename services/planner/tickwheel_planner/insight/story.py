"""An explanation while it is being put together."""

from dataclasses import dataclass, field
from typing import Literal

from tickwheel.insights import Explanation
from tickwheel_planner.insight import words
from tickwheel_planner.job_views import when


@dataclass
class Story:
    """`subject` starts the summary: "The job", or "The run of 'report' due ..."."""

    subject: str
    status: str = "unknown"
    zone: str = "UTC"
    job_id: str | None = None
    schedule: str | None = None
    scheduled_ms: int | None = None
    source: Literal["store", "audit"] = "store"
    summary: str = ""
    details: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    causes: list[str] = field(default_factory=list)
    related: list[str] = field(default_factory=list)

    def time(self, at_ms: int) -> str:
        return words.moment(at_ms, self.zone)

    def conclude(self, predicate: str) -> None:
        self.summary = f"{self.subject} {predicate}."

    def note(self, cause: str | None, detail: str | None = None, advice: str | None = None) -> None:
        for text, texts in ((cause, self.causes), (detail, self.details), (advice, self.advice)):
            if text and text not in texts:
                texts.append(text)

    def told(self) -> Explanation:
        return Explanation(
            summary=self.summary,
            details=self.details,
            advice=self.advice,
            causes=self.causes,
            status=self.status,
            job_id=self.job_id,
            schedule=self.schedule,
            scheduled_at=when(self.scheduled_ms),
            related_job_ids=list(dict.fromkeys(self.related)),
            source=self.source,
        )
