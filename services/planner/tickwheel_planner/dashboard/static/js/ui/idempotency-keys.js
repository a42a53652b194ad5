// Letting a cancelled job's idempotency key make a new job.

import { send, v1 } from "../api.js";
import { actionButton, confirmed, toast } from "./actions.js";
import { checkbox } from "./fields.js";

/** Its value is among the dialog's answers as `free`. */
export const freeKeyField = (label) => checkbox("free", label, "Otherwise a submit with the same key makes no new job.");

async function freeKey(job) {
  const text = `A submit with the key ${job.idempotency_key} will make a new job, unless one has the key already.`;
  if (!(await confirmed({ title: "Free its idempotency key?", text, verb: "Free the key", kind: "primary" }))) return;
  await send("DELETE", v1`jobs/${job.id}?free_idempotency_key=true`);
  toast("good", "This job no longer has the key.");
}

export const freeKeyButton = (job) =>
  job.status === "cancelled" && job.idempotency_key && actionButton("Free its idempotency key", () => freeKey(job), { key: "free" });
