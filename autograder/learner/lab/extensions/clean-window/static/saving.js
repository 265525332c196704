// JupyterLab reads an open file only once. If the file then changes, it asks whether to overwrite
// it, and Enter means yes. Here an older view reloads instead, and if it has edits of its own, they
// are kept in a copy. This also keeps the course map up to date.
const MILLISECONDS_BETWEEN_LOOKS = 2000;
const FORMATS = {
  notebook: { type: "notebook", format: "json" },
  text: { type: "file", format: "text" },
};

// What a person wrote. A notebook's outputs can be made again.
export function textOf(content) {
  if (typeof content === "string") return content;
  return JSON.stringify(
    content.cells.map((cell) => [cell.cell_type, [cell.source].flat().join("")]),
  );
}

// One writer of a file at a time, in all tabs of the browser.
const inTurn = (path, job) => navigator.locks.request(`clean-window ${path}`, job);

async function keepCopy(app, path, what, newContent) {
  const { contents } = app.serviceManager;
  const copy = await contents.copy(path, path.split("/").slice(0, -1).join("/"));
  if (newContent) await contents.save(copy.path, newContent());
  const message = `${what} is kept in ${copy.name}.`;
  app.commands.execute("apputils:notify", { message, type: "info", options: { autoClose: false } });
}

class OpenFile {
  #savedText; // As this view last read or wrote it.
  #comparedAt; // When the version that was last compared with this view was written.

  constructor(app, context) {
    this.app = app;
    this.context = context;
    this.format = FORMATS[context.factoryName];
    const [save, revert, ask] = [context.save, context.revert, context._raiseConflict];
    context.ready.then(() => this.#noteLoaded());
    context.revert = () => revert.call(context).then(() => this.#noteLoaded());
    context.save = () => context.ready.then(() => inTurn(context.path, () => this.#save(save)));
    // JupyterLab has no public way to answer its question. It still asks about an unreadable file.
    context._raiseConflict = (file, content) =>
      file.last_modified === this.#comparedAt
        ? app.serviceManager.contents.save(context.path, content)
        : ask.call(context, file, content);
  }

  refresh() {
    return inTurn(this.context.path, () => this.#reloadIfOlder());
  }

  get #content() {
    const { model } = this.context;
    return this.format === FORMATS.notebook ? model.toJSON() : model.toString();
  }

  #noteLoaded() {
    this.#savedText = textOf(this.#content);
  }

  async #save(save) {
    if (await this.#reloadIfOlder().catch(console.debug)) return;
    const text = textOf(this.#content);
    await save.call(this.context);
    this.#savedText = text;
  }

  async #reloadIfOlder() {
    const { app, context, format } = this;
    const { contents } = app.serviceManager;
    const { last_modified } = await contents.get(context.path, { content: false });
    if ([context.contentsModel.last_modified, this.#comparedAt].includes(last_modified))
      return false;

    const file = await contents.get(context.path, { ...format, content: true });
    const [theirs, mine] = [textOf(file.content), textOf(this.#content)];
    if (theirs === this.#savedText || theirs === mine) {
      this.#savedText = theirs;
      this.#comparedAt = file.last_modified;
      return false;
    }
    if (mine !== this.#savedText) {
      const what = "This file changed elsewhere, and was reloaded. What you typed here";
      await keepCopy(app, context.path, what, () => ({ ...format, content: this.#content }));
    }
    await context.revert();
    // Neither Undo nor letters that were meant for an editor may now change the newer text.
    context.model.sharedModel.clearUndoHistory();
    const { currentWidget } = app.shell;
    if (currentWidget?.context === context) currentWidget.node.querySelector(":focus")?.blur();
    return true;
  }
}

function watchOpenFiles(app) {
  const files = new WeakMap();
  async function look() {
    const widgets = [...app.shell.widgets("main")].filter((w) => FORMATS[w.context?.factoryName]);
    for (const { context } of widgets) {
      if (!files.has(context)) files.set(context, new OpenFile(app, context));
    }
    for (const { context, isVisible } of widgets) {
      // The server may have stopped, or the file may be gone.
      if (isVisible && context.isReady) await files.get(context).refresh().catch(console.debug);
    }
  }
  app.shell.currentChanged.connect(look);
  window.addEventListener("focus", look);
  setInterval(look, MILLISECONDS_BETWEEN_LOOKS);
}

// A file that is uploaded over another, or a notebook that is moved onto another.
function keepReplacedFiles(app) {
  const { contents } = app.serviceManager;
  const [save, rename] = [contents.save.bind(contents), contents.rename.bind(contents)];
  const replace = (path, write) =>
    inTurn(path, async () => {
      const old = await contents.get(path, { content: false }).catch(() => null);
      if (old && old.type !== "directory") await keepCopy(app, path, `The earlier ${old.name}`);
      return write();
    });
  contents.save = (path, model) => {
    const startsUpload = model?.name && model.format === "base64" && (model.chunk ?? 1) === 1;
    return startsUpload ? replace(path, () => save(path, model)) : save(path, model);
  };
  contents.rename = (from, to) =>
    from !== to && to.endsWith(".ipynb") ? replace(to, () => rename(from, to)) : rename(from, to);
}

export function keepSavedText(app) {
  watchOpenFiles(app);
  keepReplacedFiles(app);
}
