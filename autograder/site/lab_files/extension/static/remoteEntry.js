// A module federation container, written by hand like the one in autograder/learner/lab/.
(() => {
  const plugins = new URL("../../../lab/plugins.js", document.currentScript.src);
  let scope;
  const shared = async (name) => (await Object.values(scope[name])[0].get())();

  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB["clean-window-browser"] = {
    init(sharedScope) {
      scope = sharedScope;
    },
    async get() {
      const made = await (await import(plugins)).makePlugins(shared);
      return () => ({ __esModule: true, default: made });
    },
  };
})();
