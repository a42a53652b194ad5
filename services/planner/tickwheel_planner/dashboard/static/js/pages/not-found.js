import { empty, heading, linkButton } from "../ui/widgets.js";

export default {
  title: "Not found",
  refreshMs: () => null,
  load: () => null,
  render: () => [
    heading("Not found"),
    empty("search", "There is no such page", "The address may have been mistyped.", linkButton("Go to the overview", "#/")),
  ],
};
