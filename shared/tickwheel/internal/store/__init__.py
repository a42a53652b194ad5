"""Everything that Tickwheel keeps in Redis. README.md gives every state, key and transition."""

from collections.abc import Callable

from tickwheel.errors import SetupError
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store.cluster.data_loss import DataLoss
from tickwheel.internal.store.cluster.members import Members
from tickwheel.internal.store.cluster.queues import Queues
from tickwheel.internal.store.cluster.sign_ins import SignInRecords
from tickwheel.internal.store.cluster.tenants import Tenants
from tickwheel.internal.store.dead_letters.moved import MovedDeadLetters
from tickwheel.internal.store.deletions.queue_deletion import QueueDeletion
from tickwheel.internal.store.deletions.removal import Removal
from tickwheel.internal.store.deletions.tenant_deletion import TenantDeletion
from tickwheel.internal.store.events.outbox import Outbox
from tickwheel.internal.store.feeds.feeds import Feeds
from tickwheel.internal.store.format.stored_format import StoredFormat
from tickwheel.internal.store.jobs.attempts import Attempts
from tickwheel.internal.store.jobs.reordering import Reordering
from tickwheel.internal.store.jobs.stored_jobs import Jobs
from tickwheel.internal.store.jobs.submission import Submission
from tickwheel.internal.store.jobs.wheel import Wheel
from tickwheel.internal.store.journal.journal import Journal
from tickwheel.internal.store.logs.logs import Logs
from tickwheel.internal.store.queries.job_keys import JobKeys
from tickwheel.internal.store.queries.listing import Listing
from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.schedules.edits import ScheduleEdits
from tickwheel.internal.store.schedules.runs import ScheduleRuns
from tickwheel.internal.store.schedules.schedules import Schedules
from tickwheel.internal.store.schedules.unstarted_runs import UnstartedRuns
from tickwheel.internal.store.search.search_index import SearchIndex
from tickwheel.internal.store.waits.waits import Waits
from tickwheel.internal.store.webhooks.deliveries import Deliveries
from tickwheel.internal.store.webhooks.webhooks import Webhooks
from tickwheel.internal.store.workflows.courier import Courier
from tickwheel.internal.store.workflows.dependencies import Dependencies
from tickwheel.internal.store.workflows.submission import WorkflowSubmission
from tickwheel.internal.store.workflows.workflows import Workflows


class Store:
    """The entry to all that Redis holds. An instance belongs to the event loop that first uses it."""

    def __init__(self, settings: Settings, test_clock: Callable[[], float] | None = None) -> None:
        self.settings = settings
        self.shards = shards = Shards(settings, test_clock)
        self.clock = shards.clock
        self.format = StoredFormat(shards)
        self.data_loss = DataLoss(shards)
        self.tenants = Tenants(shards)
        self.queues = Queues(shards)
        self.sign_ins = SignInRecords(shards)
        self.members = Members(shards)
        self.submission = Submission(shards)
        self.wheel = Wheel(shards)
        self.attempts = Attempts(shards, self.queues)
        self.jobs = Jobs(shards)
        self.logs = Logs(shards)
        self.reordering = Reordering(shards, self.format)
        self.moved = MovedDeadLetters(shards)
        self.listing = Listing(shards)
        self.search_index = SearchIndex(shards, self.jobs)
        self.keys = JobKeys(shards)
        self.outbox = Outbox(shards)
        self.journal = Journal(shards)
        self.schedules = Schedules(shards)
        self.unstarted_runs = UnstartedRuns(shards)
        self.schedule_edits = ScheduleEdits(shards, self.schedules, self.queues, self.unstarted_runs, self.format)
        self.schedule_runs = ScheduleRuns(shards)
        self.courier = Courier(shards)
        self.workflows = Workflows(shards)
        self.workflow_submission = WorkflowSubmission(shards, self.format, self.queues, self.courier)
        self.waits = Waits(shards, self.format)
        self.dependencies = Dependencies(shards, self.format, self.jobs, self.waits, self.workflows)
        self.feeds = Feeds(shards)
        self.webhooks = Webhooks(shards, self.format, self.tenants)
        self.deliveries = Deliveries(shards, self.feeds, self.webhooks, self.queues, self.submission)
        removal = Removal(shards, self.schedules)
        self.queue_deletion = QueueDeletion(shards, self.format, self.queues, removal)
        self.tenant_deletion = TenantDeletion(
            shards, self.format, self.tenants, self.queues, removal, self.queue_deletion, self.webhooks
        )

    async def open(self) -> None:
        """Refuse a Redis that could lose jobs, or data that this service would misread. The first start sets it up."""
        await self.check_servers()
        await self.format.open()
        await self.tenants.ensure_default()

    async def check_servers(self) -> None:
        for name, info in (await self.shards.server_info()).items():
            if int(str(info.get("redis_version", "7")).partition(".")[0]) < 7:
                raise SetupError(f"Redis at {name} is version {info['redis_version']}; Tickwheel needs 7.0 or later")
            if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
                raise SetupError(
                    f"Redis at {name} has maxmemory-policy {policy}, which deletes data when memory is short; "
                    "set maxmemory-policy noeviction"
                )

    async def close(self) -> None:
        await self.shards.close()
