// The page works without this script. It adds the refresh, and the dialog that pauses and resumes.
const REFRESH_MS = 30_000;

const dialog = document.getElementById("control");

document.addEventListener("click", ({ target }) => {
  const chip = target.closest(".chips a");
  if (chip) document.getElementById(decodeURIComponent(chip.hash.slice(1))).open = true;

  const button = target.closest("button[data-do]");
  if (!button) return;
  const { elements } = dialog.querySelector("form");
  elements.do.value = button.dataset.do;
  elements.consumer.value = button.value;
  elements.confirm.textContent = button.textContent;
  dialog.querySelector("h2").textContent = button.ariaLabel;
  dialog.showModal();
});

/** Puts the service's address, as this browser sees it, into the command to try. */
function address(root) {
  const command = root.querySelector(".setup code");
  if (command) command.textContent = command.textContent.replace("$CUPO_URL/", new URL(".", location.href));
}

/** Gives the new report the old one's folds, ticks, scrolling and focus. */
function swap(old, fresh) {
  const focused = document.activeElement.id;
  const { scrollX, scrollY } = window;
  const states = Array.from(old.querySelectorAll("details, input, .scroll"), ({ id, open, checked, scrollLeft }) => ({ id, open, checked, scrollLeft }));
  old.replaceWith(fresh);
  for (const { id, ...state } of states) Object.assign(document.getElementById(id) ?? {}, state);
  document.getElementById(focused)?.focus({ preventScroll: true });
  window.scrollTo(scrollX, scrollY);
}

const busy = () => document.hidden || dialog?.open || !getSelection().isCollapsed;

async function refresh() {
  if (busy()) return;
  const response = await fetch(location.href, { headers: { accept: "text/html" }, signal: AbortSignal.timeout(REFRESH_MS) }).catch(() => null);
  const html = response?.ok && (await response.text().catch(() => ""));
  // A 400 is the answer to a bad period, which the page already explains.
  document.getElementById("stale").hidden = Boolean(html) || response?.status === 400;
  if (!html || busy()) return;

  const page = new DOMParser().parseFromString(html, "text/html");
  const fresh = page.getElementById("report");
  // Without a report in it, this is the page for signing in again.
  if (!fresh) return location.assign(location.pathname + location.search);
  document.title = page.title;
  address(fresh);
  swap(document.getElementById("report"), fresh);
}

address(document);
setInterval(refresh, REFRESH_MS);
document.addEventListener("visibilitychange", refresh);
