import { orError, own, send, setViewer } from "../api.js";
import { h, patch } from "../dom.js";
import { sentence } from "../format.js";
import { field, input } from "../ui/fields.js";
import { brand, code, notice } from "../ui/widgets.js";

export function signInPage(problem) {
  const trouble = h("div", { role: "alert" }, problem && notice("warn", problem));

  async function onsubmit(event) {
    event.preventDefault();
    const key = event.currentTarget.elements.key.value.trim();
    const reply = await orError(send("POST", own`sign-in`, undefined, { Authorization: `Bearer ${asHeader(key)}` }));
    if (reply instanceof Error) patch(trouble, notice("bad", sentence(reply.message)));
    else setViewer(reply);
  }

  return h("main", { class: "sign-in" },
    h("form", { class: "card stack", onsubmit },
      brand(),
      h("h1", null, "Sign in"),
      trouble,
      field("API key", input("key", null, { type: "password", required: true, autocomplete: "current-password" })),
      h("button", { class: "button primary" }, "Sign in"),
      h("p", { class: "muted" },
        "Use ", code("TICKWHEEL_ADMIN_KEY"), ", or a tenant’s read or write key. ", code("tickwheel up"),
        " says where its key is, and prints a link that signs in once.")));
}

/** Shown until it is known who is signed in. With no problem to tell, it appears only if the answer is slow. */
export const waitingPage = (problem) =>
  h("main", { class: "sign-in waiting" },
    problem
      ? h("div", { class: "card stack" },
          brand(),
          h("h1", null, "Waiting for the cluster"),
          h("div", { role: "alert" }, notice("bad", `${problem} Trying again.`)),
          h("p", { class: "muted" }, "This page carries on by itself. ", code("tickwheel doctor"), " checks Redis and Kafka."))
      : h("p", { class: "loading" }, "Loading…"));

/** fetch throws on a header that a pasted key has made illegal, which would be mistaken for an absent planner. */
const asHeader = (key) => key.replace(/[^ -~]/g, "?");
