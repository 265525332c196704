// JupyterLite's Pyodide kernel, changed to act as the installed course's does. The other half of
// this is autograder/browser.py.
(() => {
  const SITE = new URL("../../../", document.currentScript.src);
  // The name that the notebooks ask for, so a downloaded one still opens in the installed course.
  const SPEC = { name: "python3", display_name: "Python 3 (ipykernel)", language: "python" };
  const CRASHED = "Python has crashed. Your work is kept. Choose Kernel → Restart Kernel.";
  // With these named, JupyterLite does not try to install them.
  const PRESENT = ["micropip", "piplite", "ipykernel", "comm", "pyodide-kernel", "jedi", "ipython"];

  let sharedModules;
  const shared = async (name) => (await Object.values(sharedModules[name])[0].get())();

  // For python/drive.js. A short file that the browser has stored comes with its content.
  async function listing(contents, folder) {
    const found = await contents.get(folder, { content: true }).catch(() => ({ content: [] }));
    return found.content.map(({ name, type, size, last_modified, format, content }) => {
      const stored = typeof content === "string" && size < 1000 ? { format, content } : undefined;
      return [name, { isFolder: type === "directory", size, modified: last_modified, stored }];
    });
  }

  // A save that starts before the last one has ended takes that for someone else's change.
  function saveInTurn(app) {
    const seen = new WeakSet();
    app.shell.currentChanged.connect((_, { newValue }) => {
      const context = newValue?.context;
      if (!context || seen.has(context)) return;
      seen.add(context);
      const save = context.save.bind(context);
      let saving = Promise.resolve();
      context.save = () => (saving = saving.then(save, save));
    });
  }

  async function plugins() {
    const page = await import(new URL("lab/page.js", SITE));
    const { IKernelClient, IKernelSpecs } = await shared("@jupyterlite/services");
    const { IServiceWorkerManager } = await shared("@jupyterlite/apputils");
    const { PyodideKernel } = await shared("@jupyterlite/pyodide-kernel");
    const stopUrls = new Map();
    const listingUrl = new URL("api/stdin/listing", SITE).href;
    let browsingContextId;
    let earlyWorker = await page.earlyWorker;

    // Without this, JupyterLite removes every service worker of the host, other sites' too.
    const { PageConfig } = await shared("@jupyterlab/coreutils");
    const { scriptURL } = navigator.serviceWorker.controller;
    localStorage.setItem(`${scriptURL}-version`, PageConfig.getOption("appVersion"));

    class Kernel extends PyodideKernel {
      initWorker(options) {
        const worker = earlyWorker ?? page.watch(super.initWorker(options));
        earlyWorker = undefined;
        this.disposed.connect(() => [worker, this.id].forEach(page.forget));
        return worker;
      }

      // The notebooks hold just this. More would change one that is only opened, and a saved
      // copy hides the next build's.
      async kernelInfoRequest() {
        return { ...(await super.kernelInfoRequest()), language_info: { name: "python" } };
      }

      async executeRequest(content) {
        // A busy worker gets no messages, but it can see that an address has been revoked.
        const stopUrl = URL.createObjectURL(new Blob());
        Object.assign(this.parent.metadata, { stopUrl, listingUrl, browsingContextId });
        stopUrls.set(this.id, stopUrl);
        const reply = await super.executeRequest(content);
        URL.revokeObjectURL(stopUrl);
        // The error has been shown. Run All goes on past an unsolved exercise.
        return reply.carryOn ? { ...reply, status: "ok" } : reply;
      }
    }

    function addKernel(app, specs, client, serviceWorker) {
      const { contents } = app.serviceManager;
      browsingContextId = serviceWorker.browsingContextId;
      serviceWorker.registerStdinHandler("listing", (folder) => listing(contents, folder));
      specs.register({
        spec: { ...SPEC, argv: [], resources: {} },
        create: async (options) =>
          new Kernel({
            ...options,
            pyodideUrl: new URL("python/boot.js", SITE).href,
            loadPyodideOptions: { packages: PRESENT },
            disablePyPIFallback: true,
            mountDrive: true,
            logger: ({ kernelId, payload }) => {
              if (payload.level === "critical") page.fail(kernelId, CRASHED);
            },
            contentsManager: contents,
            browsingContextId,
          }),
      });
      const cancelWaitingCells = client.interrupt.bind(client);
      client.interrupt = (id) => {
        URL.revokeObjectURL(stopUrls.get(id));
        return cancelWaitingCells(id);
      };
    }

    function fillBar(app) {
      const notebook = () => {
        const context = app.shell.currentWidget?.context;
        return context?.path.endsWith(".ipynb") ? context : undefined;
      };
      app.shell.currentChanged.connect(() => (page.downloadButton.hidden = !notebook()));
      page.downloadButton.onclick = async () => {
        const context = notebook();
        await context.ready;
        const link = document.createElement("a");
        const text = `${JSON.stringify(context.model.toJSON(), null, 1)}\n`;
        link.href = URL.createObjectURL(new Blob([text], { type: "application/x-ipynb+json" }));
        link.download = context.path.split("/").at(-1);
        link.click();
      };
      app.restored.then(() => page.forget("page"));

      // Otherwise a browser that is short of space may delete the site's data.
      const keepWork = (contents, { newValue }) => {
        if (!newValue?.path?.startsWith("my-answers/")) return;
        contents.fileChanged.disconnect(keepWork);
        navigator.storage?.persist?.();
      };
      app.serviceManager.contents.fileChanged.connect(keepWork);
    }

    const requires = [IKernelSpecs, IKernelClient, IServiceWorkerManager];
    return [
      { id: "clean-window-browser:kernel", autoStart: true, requires, activate: addKernel },
      { id: "clean-window-browser:bar", autoStart: true, activate: fillBar },
      { id: "clean-window-browser:saving", autoStart: true, activate: saveInTurn },
    ];
  }

  // A module federation container, written by hand like the one in autograder/learner/lab/.
  (window._JUPYTERLAB ??= {})["clean-window-browser"] = {
    init: (scope) => void (sharedModules = scope),
    get: async () => {
      const made = await plugins();
      return () => ({ __esModule: true, default: made });
    },
  };
})();
