// Shows a call button where this script stands:
//
//   <script src="https://calls.example.com/embed.js" data-ticket-url="/call-ticket" async></script>
//
// It is a classic script, because a module cannot find its own place in the page.
{
  const script = document.currentScript;
  if (!(script instanceof HTMLScriptElement) || !script.dataset.ticketUrl) {
    throw new Error('callengine: load embed.js with <script src="…" data-ticket-url="…">, not as a module');
  }
  const { ticketUrl, label = "Call us" } = script.dataset;
  const engine = new URL(".", script.src);
  /** @type {Promise<typeof import("./js/button.js")>} */
  const loading = import(new URL("js/button.js", engine).href);
  loading.then(({ callButton }) => script.after(callButton({ engine, ticketUrl, label })));
}
