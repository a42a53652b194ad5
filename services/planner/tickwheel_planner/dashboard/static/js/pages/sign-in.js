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

/** fetch throws on a header that a pasted key has made illegal, which would be mistaken for an absent planner. */
const asHeader = (key) => key.replace(/[^ -~]/g, "?");
