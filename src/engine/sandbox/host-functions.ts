const URL_FIELDS = "href origin protocol username password host hostname port pathname search hash".split(" ")
const SAFE_METHOD =
  /^(append|delete|entries|get|getAll|has|keys|set|sort|toString|values|compare|format|formatToParts|resolvedOptions|select|localeCompare|toLocale(Date|Time)?String)$/

function invoke(target: unknown, method: string, args: unknown[]): unknown {
  if (!SAFE_METHOD.test(method)) throw new TypeError(`${method} is not available in a workflow`)
  // JSON has no `undefined`, which is how a locale is left out.
  const given = args.map((arg) => arg ?? undefined)
  return Reflect.apply(Object(target)[method], target, given)
}

const functions = new Map<string, (...args: never[]) => unknown>(
  Object.entries({
    url(href: string, base: string | null, changes: object) {
      const url = Object.assign(new URL(href, base ?? undefined), changes)
      return Object.fromEntries(URL_FIELDS.map((field) => [field, Reflect.get(url, field)]))
    },
    params(init: string, method: string, args: unknown[]) {
      const params = new URLSearchParams(init)
      const result = invoke(params, method, args)
      return [typeof result === "object" && result ? [...(result as unknown[])] : result, String(params)]
    },
    intl: (name: "Collator", settings: unknown[], method: string, args: unknown[]) =>
      invoke(Reflect.construct(Intl[name], settings), method, args),
    locale: (type: string, value: string, method: string, args: unknown[]) =>
      invoke(type === "String" ? value : type === "Date" ? new Date(Number(value)) : Number(value), method, args),
    atob: (text: string) => atob(text),
    btoa: (text: string) => btoa(text),
    encode: (text: string) => [...new TextEncoder().encode(text)],
    decode: (bytes: number[]) => new TextDecoder().decode(Uint8Array.from(bytes)),
  }),
)

/** The pure functions that the guest borrows from the thread, behind one function from JSON to JSON. */
export function callHost(request: string): string {
  try {
    const [name, args]: [string, never[]] = JSON.parse(request)
    return JSON.stringify({ value: functions.get(name)?.(...args) })
  } catch (error) {
    return JSON.stringify({ error: (error as Error).message, type: (error as Error).name })
  }
}
