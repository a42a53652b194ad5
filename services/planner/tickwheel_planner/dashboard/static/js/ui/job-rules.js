// The rules that a job and a schedule share, as facts.

import { jobsHref } from "../address.js";
import { counted, duration } from "../format.js";
import { code, link } from "./widgets.js";

const seconds = (value) => duration(value * 1000);

export const ruleFacts = (rules) => ({
  Priority: rules.priority || null,
  Key: rules.key && [link(code(rules.key), jobsHref({ key: rules.key })), rules.key_limit > 1 && `, ${rules.key_limit} at once`],
  "Key’s rate": rules.key_rate && `${rules.key_rate} a second`,
  Overlap: rules.key && [rules.overlap, rules.max_wait_seconds > 0 && `, for at most ${seconds(rules.max_wait_seconds)}`],
  Retries: rules.max_retries ? `${rules.max_retries}, ${rules.backoff.kind} from ${seconds(rules.backoff.delay_seconds)}` : "None",
  "After a lost lease": counted(rules.max_lost_leases, "rerun"),
  Timeout: rules.timeout_seconds ? seconds(rules.timeout_seconds) : "None",
  SLA: rules.sla_seconds ? seconds(rules.sla_seconds) : null,
  Tags: rules.tags && code(JSON.stringify(rules.tags)),
});
