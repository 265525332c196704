// All that the site adds to JupyterLite.
import { kernelPlugin } from "./kernel.js";
import * as page from "./page.js";
import { saveOpenFiles, workPlugin } from "./work.js";

const MILLISECONDS_BETWEEN_SAVES = 2000;
const THEMES = "@jupyterlab/apputils-extension:themes";

// JupyterLab's own timer waits ten times as long as the last save took. A save that met a busy
// computer would stop the next ones for most of a minute.
async function saveOften(app, documents) {
  const save = () => documents.autosave && saveOpenFiles(app);
  document.addEventListener("visibilitychange", save);
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, MILLISECONDS_BETWEEN_SAVES));
    await save();
  }
}

// Otherwise the browser may delete the site's data. Some browsers ask the learner, so this waits
// until there is something to keep.
function askForLastingStorage(app) {
  const { fileChanged } = app.serviceManager.contents;
  fileChanged.connect(function ask() {
    fileChanged.disconnect(ask);
    navigator.storage?.persist?.();
  });
}

function keepAddress(app) {
  app.shell.currentPathChanged.connect((_, { newValue }) => page.showPath(newValue));
  app.restored.then(() => page.forget("page"));
}

// The book keeps its reader's choice under "theme". A choice made in the lab's own menu holds until
// the book's changes again.
async function followTheBooksTheme(_, registry) {
  const followed = `clean-window theme ${page.SITE}`;
  const settings = await registry.load(THEMES);
  async function follow() {
    const choice = localStorage.getItem("theme") ?? "auto";
    if (choice === (localStorage.getItem(followed) ?? "auto")) return;
    const theme = choice === "dark" ? "JupyterLab Dark" : "JupyterLab Light";
    await settings.save(
      JSON.stringify({ ...settings.user, theme, "adaptive-theme": choice === "auto" }),
    );
    localStorage.setItem(followed, choice);
  }
  window.addEventListener("storage", async ({ key }) => {
    if (key === "theme") await follow();
    if (key === followed) await registry.reload(THEMES);
  });
  await follow();
}

export async function makePlugins(shared) {
  const { IDocumentManager } = await shared("@jupyterlab/docmanager");
  const { ISettingRegistry } = await shared("@jupyterlab/settingregistry");
  const plugins = {
    kernel: await kernelPlugin(shared),
    work: await workPlugin(shared),
    saving: { requires: [IDocumentManager], activate: (...needs) => void saveOften(...needs) },
    storage: { activate: askForLastingStorage },
    address: { activate: keepAddress },
    theme: { requires: [ISettingRegistry], activate: followTheBooksTheme },
  };
  return Object.entries(plugins).map(([name, plugin]) => ({
    id: `clean-window-browser:${name}`,
    autoStart: true,
    ...plugin,
  }));
}
