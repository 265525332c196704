// Runs before JupyterLab: checks the browser, starts the first Python, and says what is going on.
export const SITE = new URL("..", import.meta.url);
export const MAP_PAGE = "course-map.md";

const KEPT = "Your work is saved in this browser only.";
const RELOADED = `clean-window reloaded ${import.meta.url}`;

const bar = document.getElementById("clean-window-bar");
const status = bar.querySelector("[role=status]");
const steps = new Map();
const failures = new Map();

function show() {
  const [failure] = failures.values();
  const doing = [...new Set(steps.values())].map((each) => `${each}…`).join(" ");
  status.textContent = status.title = failure ?? (doing || KEPT);
  bar.className = failure ? "failed" : doing ? "busy" : "";
}

export function report(who, step) {
  steps.set(who, step);
  show();
}

export function fail(who, message) {
  if (!failures.has(who)) failures.set(who, message);
  show();
}

export function forget(who) {
  steps.delete(who);
  failures.delete(who);
  show();
}

export function watch(worker) {
  const failToStart = (cause) =>
    fail(worker, `Python could not start. Reload the page, or try a newer browser. ${cause}`);
  worker.addEventListener("message", ({ data }) => {
    const news = data?.cleanWindow;
    if (news?.error) failToStart(news.error);
    else if (news?.step) report(worker, news.step);
    else if (news) forget(worker);
  });
  worker.addEventListener("error", ({ message }) => failToStart(message ?? "A file is missing."));
  return worker;
}

// This never resolves, so JupyterLab does not open, and nobody types work that would be lost.
function lack(what, advice = "Try a new Chrome or Firefox, or install the course.") {
  fail("browser", `The course cannot run here: ${what}. ${advice}`);
  return new Promise(() => {});
}

function canStore() {
  return new Promise((resolve) => {
    const request = indexedDB.open("clean-window-probe");
    request.onsuccess = () => resolve(true);
    request.onerror = () => resolve(false);
  }).catch(() => false);
}

// A kernel reaches the learner's files through JupyterLite's service worker.
async function awaitServiceWorker() {
  const { serviceWorker } = navigator;
  if (!serviceWorker.controller) {
    const claimed = new Promise((resolve) => (serviceWorker.oncontrollerchange = resolve));
    const url = new URL("service-worker.js?enableCache=false", SITE);
    const { active, installing } = await serviceWorker.register(url);
    // After a forced reload, the browser keeps the page away from a worker that it already has.
    if (active?.state === "activated" && !installing && !serviceWorker.controller) {
      if (sessionStorage.getItem(RELOADED)) throw new Error("The page has no service worker.");
      sessionStorage.setItem(RELOADED, "yes");
      location.reload();
    }
    await claimed;
  }
  sessionStorage.removeItem(RELOADED);
}

async function prepare() {
  if (!isSecureContext) await lack("the address is not secure", "It must start with https://");
  if (!globalThis.WebAssembly) await lack("this browser has no WebAssembly, or has it turned off");
  if (!globalThis.DecompressionStream) await lack("this browser is too old");
  if (!(await canStore())) await lack("this browser does not let the site save your work");
  await awaitServiceWorker().catch(() => lack("this window does not allow service workers"));
}

// The address names the file in view, and a reload opens only that one. A page of the book shows
// this page in a frame (see book.js), and has this address while it does.
export function showPath(path) {
  const address = new URL(location);
  address.searchParams.set("path", path || MAP_PAGE);
  address.search = address.search.replaceAll("%2F", "/");
  history.replaceState(null, "", address);
  if (frameElement && parent.location.pathname === location.pathname) {
    parent.history.replaceState(null, "", address);
  }
}

showPath(new URLSearchParams(location.search).get("path"));
if (frameElement) {
  bar.querySelector("a").target = "_parent";
  // While the frame is hidden, the keyboard belongs to the book.
  const { focus } = HTMLElement.prototype;
  HTMLElement.prototype.focus = function (options) {
    if (!frameElement.inert) focus.call(this, options);
  };
}
// JupyterLite would add a step to the history, which Back could never get past.
history.pushState = () => {};
// After a reload, the browser takes the book's page that held the frame for a part of this one.
addEventListener("popstate", () => {
  if (!location.href.startsWith(new URL("lab/", SITE))) location.reload();
});

// On a host that isolates its pages, JupyterLite would choose another kind of worker. One kind is
// enough, and it works on every host.
Object.defineProperty(globalThis, "crossOriginIsolated", { value: false });

report("page", "Loading JupyterLab");

// JupyterLab needs seconds to ask for a kernel, and by then this one is well on its way.
export const earlyWorker = prepare().then(() => {
  const url = new URL("python/worker.js", SITE);
  return watch(new Worker(url, { type: "module" }));
});
