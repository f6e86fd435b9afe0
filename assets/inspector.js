// The Inspector's component: the image editor on its own.
export default function (component) {
  const editor = component.parentElement.querySelector(".rda-editor")?.editor ?? new ImageEditor(component.parentElement);
  editor.update(component);
}
