// The rules that a job and a schedule share, as facts.

import { counted, duration } from "../format.js";
import { code } from "./widgets.js";

const seconds = (value) => duration(value * 1000);

export const ruleFacts = (rules) => ({
  Key: rules.key && [code(rules.key), rules.key_limit > 1 && `, ${rules.key_limit} at once`],
  Overlap: rules.key && rules.overlap,
  Retries: rules.max_retries ? `${rules.max_retries}, ${rules.backoff.kind} from ${seconds(rules.backoff.delay_seconds)}` : "None",
  "After a lost lease": counted(rules.max_lost_leases, "rerun"),
  Timeout: rules.timeout_seconds ? seconds(rules.timeout_seconds) : "None",
  SLA: rules.sla_seconds ? seconds(rules.sla_seconds) : null,
  Tags: rules.tags && code(JSON.stringify(rules.tags)),
});
