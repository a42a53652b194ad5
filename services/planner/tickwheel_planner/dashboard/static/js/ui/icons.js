// Line icons on a 24 by 24 grid.

import { svg } from "../dom.js";

const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const RING = circle(12, 12, 9);

const PATHS = {
  overview: "M3 13h4l3-8 4 14 3-6h4",
  schedules: "M4 6h16v14H4zM4 10.5h16M8 3.5v4M16 3.5v4",
  jobs: "M10 6h10M10 12h10M10 18h10M3.5 6l1.2 1.2L7 5M3.5 12l1.2 1.2L7 11M4 18h2",
  workflows: "M3 9.5h5v5H3zM16 4h5v5h-5zM16 15h5v5h-5zM8 12h4M16 6.5h-4v11h4",
  "dead-letters": "M3.5 5.5h17v13h-17zM9.5 9.5l5 5M14.5 9.5l-5 5",
  forecast: "M4 4v16M8 7h6M11 12h9M8 17h8",
  report: "M6 3h9l4 4v14H6zM9.5 17v-3M12.5 17v-7M15.5 17v-5",
  queues: "M4 6h16M4 12h16M4 18h9M17 15.5l3 2.5-3 2.5",
  keys: `${circle(7.5, 12, 4)}M11.5 12H21v4M17 12v3`,
  cluster: `${circle(12, 5.5, 2.5)}${circle(5.5, 18, 2.5)}${circle(18.5, 18, 2.5)}M10.8 8l-4 7.5M13.2 8l4 7.5M8 18h8`,
  globe: `${RING}M3 12h18M12 3c-5 5-5 13 0 18M12 3c5 5 5 13 0 18`,
  theme: `${RING}M12 3v18M12 8h8M12 12h9M12 16h8`,
  "sign-out": "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  menu: "M4 7h16M4 12h16M4 17h16",
  search: `${circle(10.5, 10.5, 6.5)}M15.5 15.5L20 20`,
  good: `${RING}M8 12.5l3 3 5-6.5`,
  warn: "M12 4l9.5 16h-19zM12 10v4.5M12 17.2v.1",
  bad: `${RING}M12 7.5V13M12 16.2v.1`,
  info: `${RING}M12 11v5.5M12 7.8v.1`,
  plus: "M12 5v14M5 12h14",
  play: "M7 5l12 7-12 7z",
  pause: "M8.5 5v14M15.5 5v14",
};

export const icon = (name) => svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
