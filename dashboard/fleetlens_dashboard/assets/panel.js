// Shows HTML that the server rendered. A refresh changes only what differs, so scrolling, focus and
// open menus stay as they are, taps on buttons go back to Python, and links need no page load.

const STALE_AFTER_MS = 10000
const TYPING_PAUSE_MS = 250
const DOUBLE_TAP_MS = 300 // the second half would land on whatever has moved under the finger

// A row that is now about something else is replaced, so a tap that began on it cannot land on its successor.
function sameThing(old, fresh) {
  return old.nodeName === fresh.nodeName && old.dataset?.key === fresh.dataset?.key
}

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue
    return
  }
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name)
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value)
  }
  patchChildren(old, fresh)
}

function patchChildren(parent, fresh) {
  const wanted = [...fresh.childNodes]
  const keys = new Set(wanted.map(node => node.dataset?.key))
  for (const node of [...parent.childNodes]) {
    if (node.dataset?.key && !keys.has(node.dataset.key)) node.remove()
  }
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index]
    if (old && sameThing(old, node)) patch(old, node)
    else parent.insertBefore(node, old ?? null)
  })
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove()
}

// As the Back button does it. st.switch_page would leave two entries in the history.
function goTo(url, { replace = false } = {}) {
  if (url.href !== location.href) history[replace ? "replaceState" : "pushState"]({}, "", url)
  window.dispatchEvent(new PopStateEvent("popstate"))
}

function withParameters(changes) {
  const url = new URL(location.href)
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value)
    else url.searchParams.delete(name)
  }
  return url
}

// A link was drawn for one address. Within its page it changes only what it meant to, so a newer filter stays.
function destination(link, drawnFor) {
  if (link.pathname !== location.pathname) return new URL(link.href)
  const wanted = Object.fromEntries(new URLSearchParams(link.search))
  const names = Object.keys({ ...drawnFor, ...wanted }).filter(name => drawnFor[name] !== wanted[name])
  return withParameters(Object.fromEntries(names.map(name => [name, wanted[name]])))
}

function tieToAddress(form) {
  if (!form.typing) {
    const parameters = new URLSearchParams(location.search)
    for (const control of form.elements) {
      const value = parameters.get(control.name) ?? ""
      if (control.value !== value) control.value = value
    }
  }
  const apply = replace => {
    form.typing = clearTimeout(form.typing)
    const values = Object.fromEntries(new FormData(form))
    if (form.isConnected) goTo(withParameters({ ...values, page: "" }), { replace })
  }
  form.oninput = ({ target }) => {
    if (target.type !== "search") return apply(false)
    clearTimeout(form.typing)
    form.typing = setTimeout(apply, TYPING_PAUSE_MS, true)
  }
  form.onsubmit = event => event.preventDefault()
}

// While Python is busy, Streamlit keeps only the latest message. So each repeats the taps that are
// still unanswered, and Python acts once on each id.
function send(root, tap, process, setTriggerValue) {
  const now = Date.now()
  root.taps = root.taps.filter(({ at }) => now - at < STALE_AFTER_MS)
  if (!root.taps.some(waiting => waiting.tap === tap)) {
    root.taps.push({ id: `${process} ${now} ${Math.random()}`, at: now, tap })
  }
  setTriggerValue("taps", root.taps.map(({ id, tap }) => [id, ...JSON.parse(tap)]))
}

export default function ({ data, parentElement, setTriggerValue }) {
  if (data.reload) return window.location.reload()

  let root = parentElement.querySelector(".fl")
  if (!root) {
    root = parentElement.appendChild(document.createElement("div"))
    root.className = "fl"
  }
  const fresh = document.createElement("template")
  fresh.innerHTML = data.html
  patchChildren(root, fresh.content)
  root.querySelectorAll("form.filters").forEach(tieToAddress)
  if (!root.querySelector(".question :focus")) root.querySelector(".question button:last-child")?.focus()
  root.taps = (root.taps ?? []).filter(({ id }) => !data.answered.includes(id))

  // Only the browser can tell that the dashboard itself has gone quiet.
  if (data.watchdog && root.shown !== data.html) {
    root.shown = data.html
    root.classList.remove("cut-off")
    clearTimeout(root.watchdog)
    root.watchdog = setTimeout(() => root.classList.add("cut-off"), STALE_AFTER_MS)
  }

  root.onclick = event => {
    const button = event.target.closest("button[data-tap]")
    const link = event.target.closest("a[href]:not([target])")
    if (button) {
      if (event.detail > 1 && event.timeStamp - root.tappedAt < DOUBLE_TAP_MS) return
      root.tappedAt = event.timeStamp
      button.closest("details")?.removeAttribute("open")
      button.classList.add("pressed")
      const ticked = button.form ? new FormData(button.form).values() : []
      send(root, JSON.stringify([...JSON.parse(button.dataset.tap), ...ticked]), data.process, setTriggerValue)
    } else if (event.target.matches("[data-tick-all]")) {
      for (const box of event.target.form.querySelectorAll("[type=checkbox]")) box.checked = true
    } else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
      event.preventDefault()
      if (link.pathname !== location.pathname || link.closest("td, li, .pager")) {
        root.closest('[data-testid="stMain"]')?.scrollTo(0, 0)
      }
      goTo(destination(link, data.address))
    }
  }
}
