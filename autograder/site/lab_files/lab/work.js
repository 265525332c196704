// The bar's buttons, which take a learner's work out of the browser and bring it back.
import { pack, restore, unpack } from "./backup.js";
import { runPython } from "./kernel.js";
import * as page from "./page.js";

const WRITE_MAP = `from pathlib import Path
from autograder.learner.course_map import write_page
write_page(Path("/drive"))`;

// JupyterLab shows the error of a save that fails.
export function saveOpenFiles(app) {
  const contexts = [...app.shell.widgets("main")].map(({ context }) => context);
  const unsaved = contexts.filter((context) => context?.canSave && context.model.dirty);
  return Promise.allSettled(unsaved.map((context) => context.save()));
}

function download(name, blob) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = name;
  link.click();
}

function currentNotebook(app) {
  const context = app.shell.currentWidget?.context;
  return context?.path.endsWith(".ipynb") ? context : undefined;
}

async function downloadNotebook(app) {
  const context = currentNotebook(app);
  await context.ready;
  const text = `${JSON.stringify(context.model.toJSON(), null, 1)}\n`;
  download(context.path.split("/").at(-1), new Blob([text], { type: "application/x-ipynb+json" }));
}

async function downloadAll(app, drive) {
  await saveOpenFiles(app);
  download(`clean-window-work-${new Date().toISOString().slice(0, 10)}.json`, await pack(drive));
}

async function restoreAll(app, drive, file) {
  const files = await unpack(file);
  await saveOpenFiles(app);
  const renamed = await restore(drive, files);
  await runPython(app, WRITE_MAP).catch(console.error); // The next check would write it too.
  await app.commands.execute("docmanager:open", { path: page.MAP_PAGE });
  if (!renamed.length) return "Your work and your progress are restored.";
  return `Your work and your progress are restored. This browser had other versions of some files, \
and keeps them. The versions from your file are: ${renamed.join(", ")}`;
}

export async function workPlugin(shared) {
  const { Dialog, showDialog, showErrorMessage } = await shared("@jupyterlab/apputils");
  const { IDefaultDrive } = await shared("@jupyterlab/services");

  function activate(app, drive) {
    const [notebook, all, choose, chooser] = ["notebook", "all", "restore", "file"].map((name) =>
      document.getElementById(`clean-window-${name}`),
    );
    app.shell.currentChanged.connect(() => {
      notebook.hidden = !currentNotebook(app);
    });
    all.hidden = choose.hidden = false;
    notebook.onclick = () => downloadNotebook(app);
    all.onclick = () =>
      downloadAll(app, drive).catch((error) => showErrorMessage("Could not download", error));
    choose.onclick = () => chooser.click();
    chooser.onchange = async () => {
      const [file] = chooser.files;
      chooser.value = ""; // So that the same file can be chosen again.
      page.report(file, "Restoring your work");
      try {
        const body = await restoreAll(app, drive, file);
        showDialog({ title: "Restored", body, buttons: [Dialog.okButton()] });
      } catch (error) {
        showErrorMessage("Could not restore", error);
      } finally {
        page.forget(file);
      }
    };
  }

  return { requires: [IDefaultDrive], activate };
}
