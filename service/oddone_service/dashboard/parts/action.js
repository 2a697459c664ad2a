// A button that asks before it acts, and shows the server's refusal where it was asked.

import { sentence } from "../format.js";
import { html, useLayoutEffect, useRef, useState } from "../view.js";
import { Notice } from "./basics.js";

/** `{busy, error, submit}` for a form. `run` is given the fields by name. */
export function useSubmit(run) {
  const [state, setState] = useState({});
  async function submit(event) {
    event.preventDefault();
    if (state.busy) return;
    setState({ busy: true });
    try {
      await run(Object.fromEntries(new FormData(event.target)));
      setState({});
    } catch (error) {
      setState({ error: html`<${Notice}>${sentence(error.message)}<//>` });
    }
  }
  return { ...state, submit };
}

export const Field = ({ label, children }) => html`<label class="field"><span>${label}</span>${children}</label>`;

function Dialog({ label, title, danger, run, onClose, children }) {
  const dialog = useRef();
  const close = () => dialog.current?.close();
  const { busy, error, submit } = useSubmit((fields) => run(fields).then(close));
  useLayoutEffect(() => dialog.current.showModal(), []);
  return html`
    <dialog ref=${dialog} aria-label=${title} onclose=${onClose}>
      <form onSubmit=${submit}>
        <h2>${title}</h2>
        ${children}${error}
        <div class="controls">
          <button type="button" onClick=${close}>Cancel</button>
          <button class=${danger ? "danger" : "primary"} aria-busy=${busy}>${label}</button>
        </div>
      </form>
    </dialog>
  `;
}

export function Action(props) {
  const [open, setOpen] = useState(false);
  return html`
    <button onClick=${() => setOpen(true)}>${props.label}</button>
    ${open && html`<${Dialog} ...${props} onClose=${() => setOpen(false)} />`}
  `;
}

/** For what needs no second thought. */
export function QuickAction({ label, run }) {
  const { busy, error, submit } = useSubmit(run);
  return html`<form onSubmit=${submit}><button aria-busy=${busy}>${label}</button>${error}</form>`;
}
