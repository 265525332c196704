// Runs before JupyterLab: checks the browser, starts the first Python, and says what is going on.
const KEPT = "Your work is saved in this browser only. Download a notebook to keep it or hand it in.";
const RELOADED = `clean-window reloaded ${import.meta.url}`;

const bar = document.getElementById("clean-window-bar");
const status = bar.querySelector("[role=status]");
const steps = new Map();
let failure;

export const downloadButton = bar.querySelector("button");

// Says that `who` is at `step`, or has finished if there is none.
export function report(who, step) {
  if (step) steps.set(who, step);
  else steps.delete(who);
  const doing = [...new Set(steps.values())].map((each) => `${each}…`).join(" ");
  status.textContent = failure ?? (doing || KEPT);
  bar.className = failure ? "failed" : doing ? "busy" : "";
}

function fail(message) {
  failure ??= message;
  report();
}

function failToStart(cause) {
  fail(`Python could not start. Reload the page, or try a newer browser. ${cause}`);
}

export function watch(worker) {
  worker.addEventListener("message", ({ data }) => {
    if (data?.cleanWindow?.error) failToStart(data.cleanWindow.error);
    else if (data?.cleanWindow) report(worker, data.cleanWindow.step);
  });
  worker.addEventListener("error", ({ message }) => failToStart(message ?? "A file is missing."));
  return worker;
}

function lack(what) {
  fail(`The course cannot run here: ${what}. Try a new Chrome or Firefox, or install the course.`);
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
    const url = new URL("../service-worker.js?enableCache=false", import.meta.url);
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
  if (!isSecureContext) {
    fail("The course cannot run here: the site's address must start with https://.");
    await new Promise(() => {});
  }
  if (!globalThis.WebAssembly) await lack("this browser has no WebAssembly, or has it turned off");
  if (!globalThis.DecompressionStream) await lack("this browser is too old");
  if (!(await canStore())) await lack("this browser does not let the site save your work");
  await awaitServiceWorker().catch(() => lack("this window does not allow service workers"));
}

report("page", "Loading JupyterLab");
export const prepared = prepare();

// JupyterLab needs seconds to ask for a kernel, and by then this one is well on its way.
// JupyterLite uses another kind of worker on a host that isolates its pages.
export const earlyWorker = prepared.then(() => {
  const url = new URL("../python/worker.js", import.meta.url);
  return crossOriginIsolated ? undefined : watch(new Worker(url, { type: "module" }));
});
