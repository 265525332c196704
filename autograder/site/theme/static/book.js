// Loads JupyterLab and its Python in a hidden frame while the learner reads. The run button then
// only has to show the frame, and Back hides it again.
const MILLISECONDS_OF_READING = 3000;

const button = document.querySelector("a.run");
const labAddress = button && new URL(button.href);
let frame;
let wasShown = false;

function load() {
  if (frame) return;
  frame = Object.assign(document.createElement("iframe"), {
    className: "lab",
    title: "JupyterLab",
    src: labAddress,
    inert: true,
  });
  document.body.append(frame);
}

// A Python takes much memory, so of all the book's tabs only the one that was read last has a spare.
function loadAhead() {
  if (document.hidden || frame) return;
  load();
  const untilStolen = () => new Promise(() => {});
  navigator.locks.request("clean-window spare lab", { steal: true }, untilStolen).catch(() => {
    if (wasShown) return;
    frame.remove();
    frame = undefined;
  });
}

function showWhatTheAddressNames() {
  const inLab = location.pathname === labAddress.pathname;
  if (inLab) load();
  wasShown ||= inLab;
  for (const part of document.querySelectorAll("body > *"))
    part.inert = part === frame ? !inLab : inLab;
  if (inLab) frame.focus();
}

// Not on a phone, nor where the lab cannot run, nor for someone who pays for each megabyte.
const isWelcome =
  matchMedia("(min-width: 40.01em) and (hover: hover)").matches &&
  navigator.locks &&
  !navigator.connection?.saveData;

if (button && isWelcome) {
  const loadSoon = () => setTimeout(loadAhead, MILLISECONDS_OF_READING);
  loadSoon();
  document.addEventListener("visibilitychange", loadSoon);
  addEventListener("popstate", showWhatTheAddressNames);
  button.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    history.pushState(null, "", labAddress);
    showWhatTheAddressNames();
    // This gives the file the keyboard, and brings it back if the learner had gone on to another.
    const app = frame.contentWindow.jupyterapp;
    const path = labAddress.searchParams.get("path");
    app?.restored.then(() => app.commands.execute("docmanager:open", { path }));
  });
}
