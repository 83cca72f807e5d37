// Draws the page that the address names, and stops whatever the one before it was doing.

import { fill, focusOn } from "../shared/dom.js";
import { signInPage } from "./pages/sign-in.js";
import { pageAt } from "./routes.js";
import { session } from "./session.js";
import { shell } from "./shell.js";
import { t } from "./text/index.js";
import { toastRegion } from "./ui/toast.js";

const app = document.createElement("div");
let visit = new AbortController();

function draw() {
  visit.abort();
  visit = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const page = session.key ? pageAt(location.hash, visit.signal) : signInPage();
  document.title = `${page.title} · ${t("app.title")}`;
  fill(app, shell(page, redraw));
}

function redraw() {
  draw();
  scrollTo(0, 0);
  focusOn(document.querySelector("main"));
}

addEventListener("hashchange", redraw);
session.addEventListener("change", redraw);
document.body.append(app, toastRegion);
draw();
