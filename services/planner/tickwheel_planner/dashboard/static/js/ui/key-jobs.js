// The jobs that hold a key or wait for it.

import { jobHref } from "../address.js";
import { between } from "../format.js";
import { statusPill } from "./status.js";
import { link, twoLines } from "./widgets.js";

export const keyJobLink = ({ job_id: id, type, schedule }) => link(schedule ? `${type}, by ${schedule}` : type, jobHref(id));

export const holder = (job) =>
  twoLines([keyJobLink(job), " ", statusPill(job.status)], [`for ${between(job.since)}`, job.worker && ` on ${job.worker}`]);
