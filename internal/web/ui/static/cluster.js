// What the ResourceManager's pages add: tips on drawings, an application's marks lit together, and the kill button.

const tip = Object.assign(document.createElement("div"), { className: "tip", hidden: true });
document.body.append(tip);

document.addEventListener("pointermove", ({ target, clientX, clientY }) => {
  const text = target.closest?.("[data-tip]")?.dataset.tip;
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.max(4, Math.min(clientX + 12, document.documentElement.clientWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${clientY - tip.offsetHeight - 10}px`;
});
document.addEventListener("scroll", () => (tip.hidden = true));

function light({ target }) {
  const app = target.closest?.("[data-app]")?.dataset.app;
  for (const mark of document.querySelectorAll("[data-app]")) mark.classList.toggle("lit", mark.dataset.app === app);
}
document.addEventListener("pointerover", light);
document.addEventListener("focusin", light);

// kill returns why it was refused, if it was.
async function kill(id) {
  const user = new URLSearchParams(location.search).get("user.name");
  const response = await fetch(`/ws/v1/cluster/apps/${id}/state${user ? `?${new URLSearchParams({ "user.name": user })}` : ""}`, {
    method: "PUT",
    headers: { "Content-Type": "application/json", Accept: "application/json" },
    body: JSON.stringify({ state: "KILLED" }),
    signal: AbortSignal.timeout(30_000),
  });
  if (response.ok) return "";
  const refused = `The ResourceManager refused (HTTP ${response.status}).`;
  // The port's own checks, of a ticket or of the name in the address, answer in plain text.
  if (response.headers.get("Content-Type")?.startsWith("text/plain")) return (await response.text()).trim() || refused;
  const body = await response.json().catch(() => ({}));
  return body.RemoteException?.message ?? body.message ?? refused;
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-kills]");
  if (!button) return;
  const dialog = button.closest("dialog");
  const refusal = dialog.querySelector(".refusal");
  button.disabled = true;
  refusal.textContent = await kill(button.dataset.kills).catch(() => "The ResourceManager did not answer, so the application may still run.");
  refusal.hidden = !refusal.textContent;
  button.disabled = false;
  if (refusal.hidden) {
    dialog.close();
    document.dispatchEvent(new Event("refresh"));
  }
});
