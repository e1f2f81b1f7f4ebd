// Sends the photos chosen on the Scan page, and keeps the scan's id and the tapped ring in the address.
// It is plain HTTP, since a phone drops the page's websocket while its camera is open.

function send(file, parameters, progress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest() // fetch cannot tell how much has gone
    request.open("POST", `./scan/photos?${new URLSearchParams(parameters)}`)
    request.setRequestHeader("Content-Type", "application/octet-stream")
    request.upload.onprogress = event => progress(event.loaded / event.total)
    request.onerror = () => reject(new Error("The photo could not be sent. Check the connection, and try again."))
    request.onload = () => {
      if (request.status === 200) return resolve(request.responseText)
      const isOurs = request.getResponseHeader("Content-Type")?.startsWith("text/plain")
      const refusal = request.status === 413 ? "The proxy in front of the dashboard refuses a photo this large." : ""
      reject(new Error(isOurs ? request.responseText : refusal || `The server answered ${request.status}.`))
    }
    request.send(file)
  })
}

function say(text, tone) {
  document.querySelector(".scan-status")?.remove()
  if (!text) return
  const status = document.body.appendChild(document.createElement("div"))
  status.className = `scan-status ${tone}`
  status.role = tone === "bad" ? "alert" : "status"
  status.textContent = text
  status.onclick = () => tone === "bad" && status.remove()
}

function choose(scan, ring) {
  const url = new URL(location.href)
  url.searchParams.set("scan", scan)
  if (ring) url.searchParams.set("ring", ring)
  else url.searchParams.delete("ring")
  history[ring ? "replaceState" : "pushState"]({}, "", url)
  window.dispatchEvent(new PopStateEvent("popstate"))
}

function tapped({ target, type, key }) {
  const ring = target.closest("[data-ring]")?.dataset.ring
  if (ring && (type === "click" || key === "Enter")) choose(new URLSearchParams(location.search).get("scan"), ring)
}

function show(scan) {
  choose(scan)
  document.querySelector('[data-testid="stMain"]')?.scrollTo(0, 0)
}

async function upload(input, megabytes) {
  const files = [...input.files]
  const { machine } = input.dataset
  let scan = input.dataset.scan
  let added = false
  input.value = "" // so that the same file can be chosen again
  try {
    for (const file of files) {
      if (file.size > megabytes * 2 ** 20) throw new Error(`${file.name}: the photo is over ${megabytes} MB`)
      const parameters = { machine, scan, name: file.name, utc_minutes: -new Date().getTimezoneOffset() }
      const progress = share => say(share < 1 ? `Sending the photo: ${Math.round(100 * share)}%` : "Looking for coils…", "busy")
      progress(0)
      scan = await send(file, parameters, progress)
      added = true
    }
    say("")
  } catch (error) {
    say(error.message, "bad")
  }
  // By now another page may be showing.
  if (added && document.querySelector(`input[data-machine="${CSS.escape(machine)}"]`)) show(scan)
}

export default function ({ data }) {
  const changed = ({ target }) => target.matches("input[data-scan]") && upload(target, data.megabytes)
  const listening = new AbortController()
  for (const [type, listener] of [["change", changed], ["click", tapped], ["keydown", tapped]]) {
    document.addEventListener(type, listener, { signal: listening.signal })
  }
  return () => {
    listening.abort()
    if (!location.pathname.endsWith("/scan")) say("")
  }
}
