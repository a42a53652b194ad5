// The rules that a job and a schedule share, as facts.

import { jobsHref } from "../address.js";
import { counted, duration } from "../format.js";
import { code, link } from "./widgets.js";

/** The type of a schedule's run that stands for a workflow. No handler runs it. */
export const STARTER_TYPE = "tickwheel.workflow";

const seconds = (value) => duration(value * 1000);

const turnFacts = (rules) => ({
  Priority: rules.priority || null,
  Key: rules.key && [link(code(rules.key), jobsHref({ key: rules.key })), rules.key_limit > 1 && `, ${rules.key_limit} at once`],
  "Key’s rate": rules.key_rate && `${rules.key_rate} a second`,
  Overlap: rules.key && [rules.overlap, rules.max_wait_seconds > 0 && `, for at most ${seconds(rules.max_wait_seconds)}`],
});

const attemptFacts = (rules) => ({
  Retries: rules.max_retries ? `${rules.max_retries}, ${rules.backoff.kind} from ${seconds(rules.backoff.delay_seconds)}` : "None",
  "After a lost lease": counted(rules.max_lost_leases, "rerun"),
  Timeout: rules.timeout_seconds ? seconds(rules.timeout_seconds) : "None",
});

export const ruleFacts = (rules) => ({
  ...turnFacts(rules),
  ...(rules.type !== STARTER_TYPE && attemptFacts(rules)),
  SLA: rules.sla_seconds ? seconds(rules.sla_seconds) : null,
  Webhook: rules.completion_webhook && code(rules.completion_webhook),
  Tags: rules.tags && code(JSON.stringify(rules.tags)),
});
