// The learner's files, as a kernel sees them. JupyterLite asks the page about each file, and the
// course map alone has hundreds of such questions. This asks once for each folder in each cell.
const DRIVE = "/drive";
const [FOLDER_MODE, FILE_MODE] = [0o40777, 0o100666];

// Mounting it again also drops the files that the learner has deleted since the last cell.
export function refreshDrive(FS, listingUrl, browsingContextId) {
  const drive = FS.lookupPath(DRIVE).node.mount.type;
  FS.unmount(DRIVE);
  FS.mount(drive, {}, DRIVE);

  const listings = new Map();
  function listingOf(folder) {
    if (!listings.has(folder)) {
      const request = new XMLHttpRequest();
      request.open("POST", listingUrl, false);
      request.send(JSON.stringify({ browsingContextId, data: folder }));
      listings.set(folder, new Map(JSON.parse(request.responseText)));
    }
    return listings.get(folder);
  }

  const { API } = drive;
  const ask = Object.getPrototypeOf(API).request.bind(API);
  API.request = (question) => {
    const { method, path } = question;
    const cut = path.lastIndexOf("/");
    if (method === "readdir") return [...listingOf(path).keys()];
    if (!["lookup", "getattr", "get"].includes(method)) {
      listings.clear();
      return ask(question);
    }
    if (cut < 0) return ask(question);
    const file = listingOf(path.slice(0, cut)).get(path.slice(cut + 1));
    if (method === "lookup") return { ok: !!file, mode: file?.isFolder ? FOLDER_MODE : FILE_MODE };
    if (!file) throw new FS.ErrnoError(API.ERRNO_CODES.ENOENT);
    if (method === "get") return file.stored ?? ask(question);
    const { size, modified } = file;
    const times = { atime: modified, mtime: modified, ctime: modified };
    return { dev: 1, nlink: 1, uid: 0, gid: 0, rdev: 0, blksize: 4096, blocks: 1, size, ...times };
  };
}
