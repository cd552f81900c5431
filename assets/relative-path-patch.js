// Streamlit names an upload by its webkitRelativePath, which browsers leave empty for the files of
// a dropped directory. Fall back to relativePath, which Streamlit's drop zone sets on each file.
if (!globalThis.gfdlIsRelativePathPatched) {
  globalThis.gfdlIsRelativePathPatched = true;
  const nativeDescriptor = Object.getOwnPropertyDescriptor(File.prototype, "webkitRelativePath");
  Object.defineProperty(File.prototype, "webkitRelativePath", {
    get() {
      return nativeDescriptor.get.call(this) || (this.relativePath ?? "").replace(/^\.?\//, "");
    },
  });
}
