const byId = (id) => document.getElementById(id);

// Changes only what differs, so that the focus and a selection stay where they are.
function update(shown, fresh) {
  if (shown.open) fresh.open = true;
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeName !== fresh.nodeName || !(shown instanceof Element)) return shown.replaceWith(fresh);
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value);
  const left = [...shown.childNodes];
  for (const child of [...fresh.childNodes]) {
    const place = child.id ? left.findIndex((it) => it.id === child.id) : left[0] && !left[0].id ? 0 : -1;
    if (place < 0) {
      shown.insertBefore(child, left[0] ?? null);
    } else {
      left.splice(0, place).forEach((it) => it.remove());
      update(left.shift(), child);
    }
  }
  left.forEach((it) => it.remove());
}

function filter(page) {
  const [text, phase] = [byId("text").value.trim().toLowerCase(), byId("phase").value];
  const all = [...page.querySelectorAll("[data-key]")];
  for (const it of all) it.hidden = !it.dataset.key.includes(text) || !it.dataset.phase.includes(phase);
  byId("filter").hidden = location.pathname !== "/" || all.length === 0;
  byId("no-match").hidden = all.some((it) => !it.hidden);
}

async function refresh() {
  // A hidden tab would keep the service from scaling to zero.
  if (!document.hidden) {
    try {
      const reply = await fetch(location.pathname, { signal: AbortSignal.timeout(20000) });
      if (!reply.ok && reply.status !== 404) throw new Error(reply.statusText);
      const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
      filter(fresh);
      for (const part of ["main", "#as-of"]) update(document.querySelector(part), fresh.querySelector(part));
      byId("stale").hidden = true;
    } catch {
      byId("stale").hidden = false;
    }
  }
  setTimeout(refresh, 3000);
}

byId("filter").addEventListener("input", () => filter(document));
filter(document);
setTimeout(refresh, 3000);
