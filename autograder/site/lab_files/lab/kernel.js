// JupyterLite's Pyodide kernel, changed to act as the installed course's does. The other half of
// this is autograder/site/kernel.py.
import * as page from "./page.js";

// The name that the notebooks ask for, so a downloaded one still opens in the installed course.
const SPEC = { name: "python3", display_name: "Python 3 (ipykernel)", language: "python" };
const CRASHED = "Python has crashed. Your work is kept. Choose Kernel → Restart Kernel.";
// With these named, JupyterLite does not try to install them.
const PRESENT = ["micropip", "piplite", "ipykernel", "comm", "pyodide-kernel", "jedi", "ipython"];

// For python/drive.js. A short file that the browser has stored comes with its content.
async function listing(contents, folder) {
  const found = await contents.get(folder, { content: true }).catch(() => ({ content: [] }));
  return found.content.map(({ name, type, size, last_modified, format, content }) => {
    const stored = typeof content === "string" && size < 1000 ? { format, content } : undefined;
    return [name, { isFolder: type === "directory", size, modified: last_modified, stored }];
  });
}

export async function kernelPlugin(shared) {
  const { IKernelClient, IKernelSpecs } = await shared("@jupyterlite/services");
  const { IServiceWorkerManager } = await shared("@jupyterlite/apputils");
  const { PyodideKernel } = await shared("@jupyterlite/pyodide-kernel");
  const stopUrls = new Map();
  const listingUrl = new URL("api/stdin/listing", page.SITE).href;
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

  function activate(app, specs, client, serviceWorker) {
    const { contents } = app.serviceManager;
    browsingContextId = serviceWorker.browsingContextId;
    serviceWorker.registerStdinHandler("listing", (folder) => listing(contents, folder));
    specs.register({
      spec: { ...SPEC, argv: [], resources: {} },
      create: async (options) =>
        new Kernel({
          ...options,
          pyodideUrl: new URL("python/boot.js", page.SITE).href,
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

  return { requires: [IKernelSpecs, IKernelClient, IServiceWorkerManager], activate };
}

// In a Python of its own, since a notebook's may be busy.
export async function runPython(app, code) {
  const kernel = await app.serviceManager.kernels.startNew({ name: SPEC.name });
  try {
    const { content } = await kernel.requestExecute({ code }).done;
    if (content.status !== "ok") throw new Error(content.evalue);
  } finally {
    await kernel.shutdown();
  }
}
