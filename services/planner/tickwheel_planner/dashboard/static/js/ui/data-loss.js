import { h } from "../dom.js";
import { counted } from "../format.js";
import { code, notice, time } from "./widgets.js";

/** The notice that Redis has lost writes, if there is one. */
export const dataLoss = (loss) =>
  loss &&
  h("div", { key: "data-loss", role: "alert" },
    notice("bad",
      h("strong", null, `Redis has lost data on ${counted(loss.shards.length, "shard")}.`),
      " This was noticed at ", time(loss.noticed_at),
      ". Jobs that were accepted before then may be gone, and finished ones may run again. Once that is dealt with, run ",
      code("tickwheel doctor --clear-data-loss"), "."));
